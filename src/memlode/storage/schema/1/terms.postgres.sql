-- Each lexeme is `owner:term`, so that a look-up never walks another user's part of the index. The key
-- leads with the number, which leaves the planner no way to a user's terms but through that index.
CREATE TABLE postings (
    owner BIGINT NOT NULL,
    number BIGINT NOT NULL,
    lexemes tsvector NOT NULL,
    PRIMARY KEY (number, owner)
);
-- Every look-up reads the whole pending list, so it is kept short.
CREATE INDEX postings_by_lexeme ON postings USING gin (lexemes) WITH (gin_pending_list_limit = 128);
