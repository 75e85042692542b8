-- No table here holds a memory's text.

-- The ids that a memory also had, before two that filled one slot were joined. No `id` is an `alias`.
CREATE TABLE aliases (
    owner BIGINT NOT NULL,
    alias TEXT NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (owner, alias)
) $clustered;
CREATE INDEX aliases_by_id ON aliases (owner, id);

-- A version that lost to another, made at the same time. `seen` belongs to this store.
CREATE TABLE conflicts (
    owner BIGINT NOT NULL,
    memory BIGINT NOT NULL,
    version BIGINT NOT NULL,
    fields TEXT NOT NULL,
    seen INTEGER NOT NULL,
    PRIMARY KEY (owner, memory, version)
) $clustered;

-- Whose an erased memory was, so that a restricted key hears only of those in its reach.
CREATE TABLE homes (
    owner BIGINT NOT NULL,
    number $number NOT NULL,
    namespace TEXT NOT NULL,
    agent TEXT,
    $numbered
);

-- On a hub: the hash of each pushed version that it holds in another form, such as under a later number.
CREATE TABLE receipts (
    owner BIGINT NOT NULL,
    memory BIGINT NOT NULL,
    stamp BIGINT NOT NULL,
    PRIMARY KEY (owner, memory, stamp)
) $clustered;

-- On a hub: a random number for each point at which it has told a machine something.
-- A machine that shows one which isn't here has seen a future that a restore has undone.
CREATE TABLE marks (
    owner BIGINT NOT NULL,
    change BIGINT NOT NULL,
    token BIGINT NOT NULL,
    PRIMARY KEY (owner, change)
) $clustered;

-- On a machine: how far a memory or tombstone has been synced. One with another `change` is in the queue.
CREATE TABLE links (
    owner BIGINT NOT NULL,
    number $number NOT NULL,
    change BIGINT NOT NULL,
    version BIGINT NOT NULL,  -- the latest that the hub has; 0 for none
    at BIGINT,  -- when it last went or came
    problem TEXT,  -- why the hub refused this change
    $numbered
);
CREATE INDEX links_refused ON links (owner, number) WHERE problem IS NOT NULL;

-- On a machine: the ids to ask the hub for, because the feed has passed them or may have.
CREATE TABLE wanted (
    owner BIGINT NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (owner, id)
) $clustered;
