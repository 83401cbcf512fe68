-- During a rollout, processes have different versions of the tasks folder. The catalogue follows the newest of them.

-- Whether a process that has a newer version was alive at `_at`.
CREATE OR REPLACE FUNCTION is_behind(_copy uuid, _at timestamptz) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (
        SELECT FROM (folder_copies JOIN folder_versions USING (part, digest)) own
        JOIN folder_versions newer ON newer.part = own.part
            AND (newer.release, newer.first_seen_at) > (own.release, own.first_seen_at)
        JOIN folder_copies other ON (other.part, other.digest) = (newer.part, newer.digest)
        WHERE own.id = _copy AND other.renewed_at > _at - interval '15 seconds')
$$;

-- Records a process's version. Returns `behind` if it must not save that, `due` if it must, or else `stored`.
CREATE OR REPLACE FUNCTION renew_folder_copy(_id uuid, _part text, _digest bytea, _release int[], _has_saved boolean)
RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    -- Nobody could renew while Postgres was down, so the others are judged as of this one's last renewal.
    judged_at timestamptz := coalesce((SELECT renewed_at FROM folder_copies WHERE id = _id), now());
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('folder_copies', 0));
    INSERT INTO folder_copies VALUES (_id, _part, _digest, now())
    ON CONFLICT (id) DO UPDATE SET digest = _digest, renewed_at = now();
    INSERT INTO folder_versions (part, digest, release) VALUES (_part, _digest, _release) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        DELETE FROM folder_copies WHERE renewed_at < now() - interval '30 days';
        DELETE FROM folder_versions v
        WHERE part = _part AND NOT is_stored AND NOT EXISTS (SELECT FROM folder_copies WHERE digest = v.digest)
          AND digest IN (SELECT digest FROM folder_versions WHERE part = _part ORDER BY first_seen_at DESC OFFSET 100);
    END IF;
    IF is_behind(_id, judged_at) THEN
        -- It was overtaken while it saved, and may have undone some of the newer version.
        UPDATE folder_versions SET is_stored = false WHERE _has_saved AND part = _part AND is_stored;
        RETURN '"behind"';
    END IF;
    UPDATE folder_versions SET is_stored = (digest = _digest) WHERE part = _part AND is_stored <> (digest = _digest);
    RETURN to_json(CASE WHEN FOUND THEN 'due' ELSE 'stored' END);
END $$;
