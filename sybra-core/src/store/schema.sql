-- Version 1. Times are Unix milliseconds, and money is billionths of a dollar. A JSON column is
-- the whole value; the columns beside it repeat what is searched for.

CREATE TABLE sessions (
    id         TEXT PRIMARY KEY,
    key        TEXT UNIQUE,
    branch     TEXT,
    status     TEXT NOT NULL,
    ready      INTEGER NOT NULL,
    updated    INTEGER NOT NULL DEFAULT 0,
    record     TEXT NOT NULL
) STRICT;
CREATE INDEX sessions_by_status ON sessions (status);
CREATE INDEX sessions_by_update ON sessions (updated);
CREATE INDEX sessions_by_branch ON sessions (branch);

-- Every user message. One that is not delivered is given again when its run resumes.
CREATE TABLE messages (
    id        TEXT PRIMARY KEY,
    session   TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    run       INTEGER NOT NULL,
    delivered INTEGER NOT NULL DEFAULT 0,
    text      TEXT NOT NULL
) STRICT;
CREATE INDEX messages_by_run ON messages (session, run);

-- The open requests.
CREATE TABLE requests (
    id      TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    request TEXT NOT NULL
) STRICT;

-- The runs that hold or wait for one of the limited slots, in the order they asked.
CREATE TABLE slots (
    place   INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL UNIQUE REFERENCES sessions ON DELETE CASCADE
) STRICT;

-- Spend by UTC day, and the cap that a person has raised that day's to.
CREATE TABLE spend (
    day        INTEGER PRIMARY KEY,
    spent      INTEGER NOT NULL DEFAULT 0,
    raised_cap INTEGER
) STRICT;

CREATE TABLE outages (
    provider TEXT PRIMARY KEY,
    until    INTEGER NOT NULL,
    outage   TEXT NOT NULL
) STRICT;

-- The configurations that the user has approved, by content hash.
CREATE TABLE trust (
    repo BLOB NOT NULL,
    hash TEXT NOT NULL,
    PRIMARY KEY (repo, hash)
) STRICT;

-- The approvals saved for a repository.
CREATE TABLE grants (
    repo    BLOB NOT NULL,
    key     TEXT NOT NULL,
    summary TEXT NOT NULL,
    PRIMARY KEY (repo, key)
) STRICT;

CREATE TABLE audit (
    time    INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    session TEXT,
    entry   TEXT NOT NULL
) STRICT;
CREATE INDEX audit_by_time ON audit (time);
