# Memlode on PostgreSQL. Untested: this file has never been run. See docs/server.md.
services:
  memlode:
    build: .
    environment:
      MEMLODE_DB: postgresql://memlode@postgres/memlode
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD, for example in .env}
    ports:
      - 127.0.0.1:8765:8765 # plain HTTP: put a proxy with TLS in front before opening it to others
    volumes:
      - models:/data
    depends_on:
      postgres:
        condition: service_healthy
    stop_grace_period: 40s
    restart: unless-stopped

  postgres:
    image: pgvector/pgvector:pg17
    environment:
      POSTGRES_USER: memlode
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD, for example in .env}
    volumes:
      - database:/var/lib/postgresql/data
    shm_size: 1gb # for building the vector index
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=memlode]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  database:
  models:
