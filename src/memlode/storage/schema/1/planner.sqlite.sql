-- With no statistics, SQLite guesses that `owner = ?` picks ten rows, and walks all of an owner's rows rather
-- than look up a list of numbers. These fixed ones say that it narrows nothing, so plans are the same at any size.
ANALYZE sqlite_schema;
INSERT INTO sqlite_stat1
SELECT t.name, i.name, '1000000 1000000'
FROM sqlite_schema t, pragma_index_list(t.name) i
WHERE t.type = 'table'
  AND (SELECT name FROM pragma_index_info(i.name) WHERE seqno = 0) = 'owner'
  AND (SELECT count(*) FROM pragma_index_info(i.name)) > 1;
ANALYZE sqlite_schema;
