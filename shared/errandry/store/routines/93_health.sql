-- Commits a write, and returns the live workers.
-- A row can be updated in place on a full disk. So it also makes Postgres write a temporary file beside the database,
-- by reading more rows from a function than work_mem holds. Unlike a table that grows, that leaves nothing to vacuum.
CREATE OR REPLACE FUNCTION probe() RETURNS json LANGUAGE plpgsql SET work_mem = '64kB' SET temp_tablespaces = '' AS $$
BEGIN
    INSERT INTO probes VALUES (floor(random() * 16), now()) ON CONFLICT (id) DO UPDATE SET written_at = now();
    BEGIN
        PERFORM count(*) FROM unnest(array_fill(repeat(' ', 1000), ARRAY[128]));
    EXCEPTION WHEN configuration_limit_exceeded THEN
        NULL; -- temp_file_limit forbids the file, which says nothing of the disk.
    END;
    RETURN (SELECT coalesce(json_agg(alive ORDER BY id), '[]') FROM (
        SELECT id, role, slots, busy FROM workers WHERE alive_until > now()) alive);
END $$;
