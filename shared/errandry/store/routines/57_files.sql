-- Files, and how they become a message's attachments. A conversation's files are converted one at a time, in order.

CREATE OR REPLACE FUNCTION count_file_bytes() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'DELETE' THEN -- Once for all rows, since a collection may have thousands.
        PERFORM add_count('file_bytes', tenant, -sum(size)::bigint) FROM deleted GROUP BY tenant;
    ELSE
        PERFORM add_count('file_bytes', NEW.tenant, NEW.size - coalesce(OLD.size, 0));
    END IF;
    RETURN NULL;
END $$;
CREATE OR REPLACE TRIGGER count_file_bytes AFTER INSERT OR UPDATE OF size ON files
FOR EACH ROW EXECUTE FUNCTION count_file_bytes();
CREATE OR REPLACE TRIGGER count_deleted_file_bytes AFTER DELETE ON files REFERENCING OLD TABLE AS deleted
FOR EACH STATEMENT EXECUTE FUNCTION count_file_bytes();

-- Refuses if the tenant or the conversation holds more than it may. `_limits` is {tenant_bytes, conversation_bytes}.
CREATE OR REPLACE FUNCTION limit_files(_tenant text, _conversation uuid, _limits jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT sum(count) FROM counters WHERE name = 'file_bytes' AND label = _tenant) > (_limits ->> 'tenant_bytes')::bigint THEN
        PERFORM refuse('storage_full');
    ELSIF (SELECT count(*) > 2000 OR sum(size) > (_limits ->> 'conversation_bytes')::bigint
           FROM files WHERE conversation_id = _conversation) THEN
        PERFORM refuse('too_many_files');
    END IF;
END $$;

-- An upload is many short statements, so a slow sender holds no connection. `_conversation` is a token's.
CREATE OR REPLACE FUNCTION begin_upload(_tenant text, _conversation uuid, _name text, _media_type text, _limits jsonb,
                                        _is_metered boolean) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    added uuid;
BEGIN
    IF _conversation IS NOT NULL THEN
        PERFORM lock_own_conversation(_tenant, _conversation, 'conversation_not_found');
    END IF;
    INSERT INTO files (tenant, conversation_id, name, media_type, status, expires_at)
    VALUES (_tenant, _conversation, _name, _media_type, 'uploading', now() + interval '24 hours') RETURNING id INTO added;
    PERFORM limit_files(_tenant, _conversation, _limits);
    IF _is_metered THEN
        PERFORM limit_rate(_tenant);
    END IF;
    RETURN to_json(added);
END $$;

CREATE OR REPLACE FUNCTION add_chunk(_file uuid, _number int, _data bytea, _limits jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    f files;
BEGIN
    UPDATE files SET size = size + length(_data) WHERE id = _file AND status = 'uploading' RETURNING * INTO f;
    IF NOT FOUND THEN
        PERFORM refuse('file_not_found');
    END IF;
    PERFORM limit_files(f.tenant, f.conversation_id, _limits);
    INSERT INTO file_chunks VALUES (_file, _number, _data);
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION finish_upload(_file uuid, _hash bytea) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    f files;
BEGIN
    UPDATE files SET status = 'uploaded', hash = _hash WHERE id = _file AND status = 'uploading' RETURNING * INTO f;
    IF NOT FOUND THEN
        PERFORM refuse('file_not_found');
    END IF;
    -- An Idempotency-Key keeps this answer, and must not keep a name that has been erased.
    RETURN json_build_object('conversation_id', f.conversation_id, 'answer', f.id);
END $$;

-- Whether a token of its conversation may have it: the user is not shown an event, or its files.
CREATE OR REPLACE FUNCTION is_shown(f files) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN f.expires_at IS NOT NULL OR EXISTS (
        SELECT FROM messages WHERE conversation_id = f.conversation_id AND file_ids IS NOT NULL AND f.id = ANY (file_ids) AND role <> 'event');
END $$;

-- No turn waits for the files of a cancelled one.
CREATE OR REPLACE FUNCTION awaits_files(_conversation uuid) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM files WHERE conversation_id = _conversation AND status = 'processing') THEN
        RETURN false;
    END IF;
    RETURN EXISTS (SELECT FROM messages m JOIN files f ON f.id = ANY (file_ids) LEFT JOIN turns t ON t.id = m.turn_id
                   WHERE m.conversation_id = _conversation AND file_ids IS NOT NULL AND f.status = 'processing'
                     AND t.status IS DISTINCT FROM 'cancelled');
END $$;

-- Gives the conversation's next file a job, unless one has it. The caller has locked the conversation's row.
CREATE OR REPLACE FUNCTION convert_next_file(_conversation uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO jobs (kind, role, tenant, conversation_id, subject, file_id, exclusive)
    SELECT 'conversion', 'files', tenant, conversation_id, id, id, false FROM files
    WHERE conversation_id = _conversation AND status = 'processing'
      AND NOT EXISTS (SELECT FROM jobs WHERE conversation_id = _conversation AND kind IN ('conversion', 'transcription'))
    ORDER BY attached_at LIMIT 1;
END $$;

-- Makes a file the conversation's own. `_given` is {file_id}, or {name, media_type} with `data` in base64 or an `error`.
-- Another conversation's file is copied, so that deleting one conversation takes nothing from another.
-- An import gives the new file's `id`, a voice note's `transcript`, and an `error` for the case that `file_id` is gone.
CREATE OR REPLACE FUNCTION take_file(_tenant text, _conversation uuid, _given jsonb, _by_token boolean) RETURNS uuid
LANGUAGE plpgsql AS $$
DECLARE
    chunk CONSTANT int := 512 * 1024;
    content bytea := decode(_given ->> 'data', 'base64');
    transcript text := _given ->> 'transcript';
    added uuid;
    f files;
BEGIN
    SELECT * INTO f FROM files
    WHERE id = (_given ->> 'file_id')::uuid AND tenant = _tenant AND collection_id IS NULL AND status <> 'uploading'
      AND (NOT _by_token OR (conversation_id = _conversation AND is_shown(files))) FOR NO KEY UPDATE;
    IF FOUND AND coalesce(f.conversation_id, _conversation) = _conversation THEN
        UPDATE files SET conversation_id = _conversation, expires_at = NULL, attached_at = clock_timestamp() WHERE id = f.id;
        UPDATE files SET status = 'processing', error = NULL
        WHERE id = f.id AND (status = 'uploaded' OR (status = 'failed' AND size > 0));
        RETURN f.id;
    ELSIF FOUND THEN
        transcript := CASE f.kind WHEN 'audio' THEN f.text END;
    ELSIF content IS NULL AND _given -> 'error' IS NULL THEN
        PERFORM refuse('file_not_found');
    ELSE
        f.name := _given ->> 'name';
        f.media_type := _given ->> 'media_type';
        f.size := coalesce(length(content), 0);
    END IF;
    f.error := CASE WHEN f.id IS NULL AND transcript IS NULL THEN _given -> 'error' END;
    INSERT INTO files (id, attached_at, tenant, conversation_id, name, media_type, size, error, status, kind, text)
    VALUES (coalesce((_given ->> 'id')::uuid, id_at(clock_timestamp())), clock_timestamp(), _tenant, _conversation,
            f.name, f.media_type, f.size, f.error,
            CASE WHEN transcript IS NOT NULL THEN 'ready' WHEN f.error IS NULL THEN 'processing' ELSE 'failed' END,
            CASE WHEN transcript IS NOT NULL THEN 'audio' END, transcript)
    RETURNING id INTO added;
    INSERT INTO file_chunks SELECT added, number, data FROM file_chunks WHERE file_id = f.id;
    INSERT INTO file_chunks SELECT added, start / chunk, substring(content FROM start + 1 FOR chunk)
    FROM generate_series(0, length(content) - 1, chunk) start;
    RETURN added;
END $$;

-- `_message` has the `attachments`, `by_token`, and the `file_limits` of `limit_files`. Returns the files' ids.
CREATE OR REPLACE FUNCTION take_files(_tenant text, _conversation uuid, _message jsonb) RETURNS uuid[] LANGUAGE plpgsql AS $$
DECLARE
    given jsonb;
    taken uuid;
    ids uuid[];
BEGIN
    FOR given IN SELECT jsonb_array_elements(_message -> 'attachments') LOOP
        taken := take_file(_tenant, _conversation, given, coalesce((_message ->> 'by_token')::boolean, false));
        ids := array_remove(ids, taken) || taken;
        PERFORM limit_files(_tenant, _conversation, _message -> 'file_limits');
    END LOOP;
    PERFORM convert_next_file(_conversation);
    RETURN ids;
END $$;

-- Adds a voice note's transcript to the messages from `_first_exchange` on that have it attached.
CREATE OR REPLACE FUNCTION add_transcript(f files, _first_exchange int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE messages SET text = concat_ws(E'\n\n', nullif(text, ''), f.text), transcribed = true
    WHERE conversation_id = f.conversation_id AND exchange >= _first_exchange AND file_ids IS NOT NULL AND f.id = ANY (file_ids);
END $$;

-- `_conversation` is a token's, which may delete only what no message has taken.
CREATE OR REPLACE FUNCTION delete_file(_tenant text, _file uuid, _conversation uuid) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    owner uuid := (SELECT conversation_id FROM files WHERE id = _file AND tenant = _tenant);
    since int := lock_conversation(owner);
    f files;
BEGIN
    DELETE FROM files WHERE id = _file AND tenant = _tenant AND collection_id IS NULL
        AND (_conversation IS NULL OR conversation_id = _conversation) RETURNING * INTO f;
    IF NOT FOUND THEN
        PERFORM refuse('file_not_found');
    ELSIF _conversation IS NOT NULL AND f.expires_at IS NULL THEN
        PERFORM refuse('file_attached');
    ELSIF f.conversation_id IS NOT NULL THEN
        since := lock_conversation(f.conversation_id); -- Again, since a message may just have taken the file.
        PERFORM convert_next_file(f.conversation_id);
        PERFORM advance(f.conversation_id);
    END IF;
    RETURN effects(_tenant, f.conversation_id, since, 'true');
END $$;
