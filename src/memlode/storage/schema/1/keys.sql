-- A server's keys. One is looked up before its user is known, so like `users` this table is not sharded.
CREATE TABLE keys (
    hash TEXT PRIMARY KEY,  -- SHA-256: a key is 256 random bits, so a slow hash would add nothing
    holder TEXT NOT NULL,  -- the user's name
    name TEXT,
    agent TEXT,
    namespace TEXT,
    read_only INTEGER NOT NULL,
    created_at BIGINT NOT NULL
);
