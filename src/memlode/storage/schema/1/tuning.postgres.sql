-- Statistics call `owner = ?` as wide as they can, so that a prepared plan suits the largest user.
-- They take no samples of text, which would outlive a forgotten memory.
DO $do$
DECLARE
    alteration text;
BEGIN
    FOR alteration IN
        SELECT format('ALTER TABLE %I ', relname) || string_agg(
            format('ALTER %I SET ', attname)
            || CASE attname WHEN 'owner' THEN '(n_distinct = 1)' ELSE 'STATISTICS 0' END, ', ')
        FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
        WHERE relnamespace = quote_ident(current_schema)::regnamespace AND relkind = 'r' AND attnum > 0
          AND (attname = 'owner' OR attlen < 0)
        GROUP BY relname
    LOOP
        EXECUTE alteration;
    END LOOP;
END
$do$;
