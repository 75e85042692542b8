# The team server. Untested: this image has never been built. See docs/server.md.
FROM python:3.13-slim

WORKDIR /build
COPY pyproject.toml README.md ./
COPY src src
RUN pip install --no-cache-dir ".[server,postgres]" \
    && useradd --uid 1000 --create-home memlode \
    && install --directory --owner memlode /data

USER memlode
WORKDIR /data
# The model is downloaded into the volume on first start. So is the store kept, unless MEMLODE_DB says otherwise.
ENV HF_HOME=/data/models MEMLODE_DB=/data/memlode.db MEMLODE_SERVER_HOST=0.0.0.0
VOLUME /data
EXPOSE 8765
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/health/ready')"]
ENTRYPOINT ["memlode"]
CMD ["serve"]
