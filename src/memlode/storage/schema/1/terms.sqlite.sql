-- Terms arrive analysed and separated by spaces, so every other character belongs to a term.
-- The index only lists each term's passages; they are scored elsewhere.
CREATE VIRTUAL TABLE postings USING fts5 (
    terms,
    content = '',
    detail = none,
    columnsize = 0,
    tokenize = "ascii tokenchars '!""#$%&''()*+,-./:;<=>?@[\]^_`{|}~'"
);
INSERT INTO postings (postings, rank) VALUES ('secure-delete', 1);
-- The same index as a row for each term and passage. It takes no room.
CREATE VIRTUAL TABLE occurrences USING fts5vocab (postings, instance);
