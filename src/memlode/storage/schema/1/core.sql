-- Written for every database: each fills in the words that start with a dollar sign.
-- Times are microseconds since 1970 in UTC. Hashes are the signed 64 bits of `encoding.digest`.

-- One row. A restore renews the epoch, so that caches and sync cursors notice.
CREATE TABLE store (
    format INTEGER NOT NULL,
    epoch TEXT NOT NULL,
    model TEXT,
    dimensions INTEGER
);

-- Every other table is keyed by `owner` first.
CREATE TABLE users (
    name TEXT PRIMARY KEY,
    owner BIGINT NOT NULL UNIQUE
);

-- A write locks its owner's row and draws its numbers from `change`, so number order is commit order.
-- Counting starts at owner << 40, which makes a number unique in the whole store.
CREATE TABLE counters (
    owner BIGINT PRIMARY KEY,
    change BIGINT NOT NULL,
    passages BIGINT NOT NULL,
    pending BIGINT NOT NULL
);

-- Small per-user settings and state that belong to this store, as JSON. They are not memories, and don't sync.
CREATE TABLE state (
    owner BIGINT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (owner, name)
);

-- The memories of one place, kind, type and tier. Counts, pages and the prompt block go shelf by shelf,
-- so none of them slows down as the store grows.
CREATE TABLE shelves (
    owner BIGINT NOT NULL,
    shelf BIGINT NOT NULL,
    place BIGINT NOT NULL,
    namespace TEXT NOT NULL,
    agent TEXT,
    scope TEXT NOT NULL,
    anchor TEXT,
    kind TEXT NOT NULL,
    type TEXT NOT NULL,
    tier TEXT NOT NULL,
    size BIGINT NOT NULL,
    PRIMARY KEY (owner, shelf)
) $clustered;
CREATE INDEX shelves_by_place ON shelves (owner, place);

CREATE TABLE memories (
    owner BIGINT NOT NULL,
    number $number NOT NULL,
    change BIGINT NOT NULL,
    shelf BIGINT NOT NULL,
    short BIGINT NOT NULL,  -- the id's first eight digits
    fingerprint BIGINT,  -- hash of the place and the key, or the text if there is no key; a turn has none
    thread BIGINT,  -- hash of a turn's place and session
    id TEXT NOT NULL,
    summary TEXT,
    key TEXT,
    kind TEXT NOT NULL,
    type TEXT NOT NULL,
    scope TEXT NOT NULL,
    tags TEXT,
    entities TEXT,
    importance DOUBLE PRECISION NOT NULL,
    tier TEXT NOT NULL,
    speaker TEXT,
    position BIGINT,
    source TEXT,
    origin TEXT,
    at BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    expires_at BIGINT,
    version BIGINT NOT NULL,
    agent TEXT,
    workspace TEXT,
    session TEXT,
    namespace TEXT NOT NULL,
    metadata TEXT,
    content TEXT NOT NULL,  -- last, so that reading another column never walks a long text
    $numbered
);
CREATE INDEX memories_by_id ON memories (owner, short);
CREATE INDEX memories_by_change ON memories (owner, change);
CREATE INDEX memories_by_time ON memories (owner, shelf, at $then_number);
CREATE INDEX memories_by_edit ON memories (owner, shelf, updated_at $then_number) WHERE thread IS NULL;
CREATE INDEX memories_by_importance ON memories (owner, shelf, importance $then_number) WHERE thread IS NULL;
CREATE INDEX memories_by_speaker ON memories (owner, shelf, speaker, at $then_number) WHERE speaker IS NOT NULL;
CREATE INDEX memories_by_source ON memories (owner, shelf, source, at $then_number) WHERE source IS NOT NULL;
CREATE INDEX memories_by_fingerprint ON memories (owner, fingerprint) WHERE fingerprint IS NOT NULL;
CREATE INDEX memories_by_thread ON memories (owner, thread, position) WHERE thread IS NOT NULL;
CREATE INDEX memories_by_origin ON memories (owner, origin) WHERE origin IS NOT NULL;
CREATE INDEX memories_by_expiry ON memories (owner, expires_at) WHERE expires_at IS NOT NULL;

-- The hash of each tag, entity, metadata entry, key and session of a memory, for filters.
CREATE TABLE labels (
    owner BIGINT NOT NULL,
    label BIGINT NOT NULL,
    at BIGINT NOT NULL,
    number BIGINT NOT NULL,
    PRIMARY KEY (owner, label, at, number)
) $clustered;

-- An earlier version's text is the next one's first `head` and last `tail` characters around `middle`,
-- so that appending to a long document doesn't store another copy.
CREATE TABLE versions (
    owner BIGINT NOT NULL,
    memory BIGINT NOT NULL,
    version BIGINT NOT NULL,
    fields TEXT NOT NULL,
    head BIGINT NOT NULL,
    tail BIGINT NOT NULL,
    middle TEXT NOT NULL,
    PRIMARY KEY (owner, memory, version)
);

-- What is left of an erased memory. `number` was the memory's.
CREATE TABLE tombstones (
    owner BIGINT NOT NULL,
    number $number NOT NULL,
    change BIGINT NOT NULL,
    id TEXT NOT NULL,
    origin TEXT,
    place BIGINT NOT NULL,
    reason TEXT NOT NULL,
    $numbered
);
CREATE INDEX tombstones_by_change ON tombstones (owner, change);
CREATE INDEX tombstones_by_id ON tombstones (owner, id);
CREATE INDEX tombstones_by_origin ON tombstones (owner, origin) WHERE origin IS NOT NULL;

-- From here on, everything is derived from memories and can be rebuilt.
CREATE TABLE passages (
    owner BIGINT NOT NULL,
    number $number NOT NULL,
    memory BIGINT NOT NULL,
    facts $bytes NOT NULL,  -- see facts.py
    first_line BIGINT NOT NULL,
    last_line BIGINT NOT NULL,
    checksum INTEGER NOT NULL,  -- of its terms; see terms.py
    text TEXT,  -- NULL when it is the memory's whole content
    $numbered
);
CREATE INDEX passages_by_memory ON passages (owner, memory);

CREATE TABLE pending (
    owner BIGINT NOT NULL,
    number $number NOT NULL,
    $numbered
);

-- A whole number from -127 to 127 for each dimension.
CREATE TABLE vectors (
    owner BIGINT NOT NULL,
    number $number NOT NULL,
    vector $vector NOT NULL,
    $numbered
);

-- The passage's number and one bit for each dimension: apart from the vectors, so that all load at once.
CREATE TABLE codes (
    owner BIGINT NOT NULL,
    number $number NOT NULL,
    code $bytes NOT NULL,
    $numbered
);
