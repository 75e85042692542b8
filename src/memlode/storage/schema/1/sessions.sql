-- Conversations that hosts have named. No column holds a memory's text, so forgetting never has to look here.
CREATE TABLE sessions (
    owner BIGINT NOT NULL,
    slot BIGINT NOT NULL,  -- hash of the namespace, agent and id
    id TEXT NOT NULL,
    namespace TEXT NOT NULL,
    agent TEXT,
    workspace TEXT,
    source TEXT,
    title TEXT,
    started_at BIGINT NOT NULL,
    active_at BIGINT NOT NULL,
    ended_at BIGINT,
    state TEXT NOT NULL,  -- JSON: which memories the conversation has been given
    PRIMARY KEY (owner, slot)
);
CREATE INDEX sessions_open ON sessions (owner, active_at) WHERE ended_at IS NULL;
CREATE INDEX sessions_ended ON sessions (owner, ended_at) WHERE ended_at IS NOT NULL;

-- The origins of messages that only repeated a lasting memory. They made no memory of their own to
-- leave a tombstone, yet replaying one must not bring the words back once they are forgotten.
CREATE TABLE repeats (
    owner BIGINT NOT NULL,
    origin TEXT NOT NULL,
    PRIMARY KEY (owner, origin)
) $clustered;
