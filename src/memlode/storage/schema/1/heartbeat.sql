-- One row for each user, namespace and agent. No column holds a command, or text from a prompt or a reply,
-- so a store can't make a worker run anything, and forgetting never has to look here.
CREATE TABLE heartbeats (
    owner BIGINT NOT NULL,
    slot BIGINT NOT NULL,  -- hash of the namespace and agent
    namespace TEXT NOT NULL,
    agent TEXT,
    seconds BIGINT NOT NULL CHECK (seconds > 0),  -- the interval
    last_run BIGINT,
    next_run BIGINT,  -- NULL while disabled
    outcome TEXT,
    failures BIGINT NOT NULL CHECK (failures >= 0),
    error TEXT,
    lease TEXT,
    lease_until BIGINT,
    checks TEXT NOT NULL,  -- JSON: when each check was last done
    alerts TEXT NOT NULL,  -- JSON: when each recent alert, by its hash, was logged and delivered
    PRIMARY KEY (owner, slot)
);
