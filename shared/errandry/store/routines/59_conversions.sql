-- The jobs of the files worker, whose subject is a file: first a 'conversion', and then a voice note's
-- 'transcription' or a document's 'embedding'.

CREATE OR REPLACE FUNCTION claim_file(_file uuid, _lease_s double precision) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_job(_file);
    won bigint := CASE WHEN since IS NOT NULL THEN claim_job(_file, 'files', _lease_s) END;
BEGIN
    RETURN (SELECT effects(f.tenant, f.conversation_id, since, json_build_object(
                'claim', won, 'kind', j.kind, 'tenant', f.tenant, 'conversation_id', f.conversation_id,
                'name', f.name, 'size', f.size, 'user', c.user_profile))
            FROM files f JOIN jobs j ON j.subject = f.id LEFT JOIN conversations c ON c.id = f.conversation_id
            WHERE f.id = _file AND won IS NOT NULL);
END $$;

-- Ends the claim on a file that has turned out to be a voice note.
CREATE OR REPLACE FUNCTION request_transcription(_file uuid, _claim bigint) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    owner text;
BEGIN
    IF lock_claim(_file, 'files', _claim) IS NULL THEN
        RETURN NULL;
    END IF;
    UPDATE jobs SET kind = 'transcription' WHERE subject = _file RETURNING tenant INTO owner;
    PERFORM release_job(_file, 'files', 0);
    RETURN notify_waiting(ARRAY[owner]);
END $$;

-- Ends a conversion or a transcription; no other routine does. `_result` has an `error`, or else a `kind` and that kind's columns.
CREATE OR REPLACE FUNCTION end_conversion(_file uuid, _result json) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    result files := json_populate_record(NULL::files, _result);
    f files;
BEGIN
    SELECT * INTO f FROM files WHERE id = _file;
    DELETE FROM jobs WHERE subject = _file;
    DELETE FROM files WHERE collection_id = f.collection_id AND name = f.name AND status = 'ready' AND result.error IS NULL;
    UPDATE files SET status = CASE WHEN result.error IS NULL THEN 'ready' ELSE 'failed' END, error = result.error,
                     kind = result.kind, media_type = coalesce(result.media_type, media_type), pages = result.pages,
                     unread_pages = coalesce(result.unread_pages, '{}'), tokens = result.tokens, text = result.text,
                     image = result.image, embedded_with = coalesce(result.embedded_with, '')
    WHERE id = _file RETURNING * INTO f;
    PERFORM add_count('files', coalesce(f.kind, f.error ->> 'code'));
    IF f.conversation_id IS NULL THEN
        RETURN;
    ELSIF f.kind = 'audio' THEN
        PERFORM add_transcript(f, 0);
    END IF;
    PERFORM emit(f.conversation_id, (SELECT id FROM turns WHERE id = turn_id AND ended_at IS NULL), 'attachment.processed',
                 jsonb_build_object('role', role, 'file', file_view(f)))
    FROM (SELECT turn_id, role FROM messages WHERE conversation_id = f.conversation_id AND file_ids IS NOT NULL AND f.id = ANY (file_ids)
          ORDER BY exchange DESC LIMIT 1) latest;
    PERFORM convert_next_file(f.conversation_id);
    PERFORM advance(f.conversation_id);
END $$;

-- `_index` is for `add_passages`, and `_embeddings` for `add_embeddings` by `_model`. They may take seconds to store, so
-- that comes before the lock. The swap of a document is this one statement: a search sees the old one or the new.
CREATE OR REPLACE FUNCTION finish_conversion(_file uuid, _claim bigint, _result json, _index json, _model text,
                                             _embeddings json) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int;
    f files;
BEGIN
    SELECT files.* INTO f FROM files JOIN jobs ON subject = id WHERE id = _file AND claim = _claim;
    IF FOUND AND _index IS NOT NULL THEN
        PERFORM FROM files WHERE id = _file FOR KEY SHARE;
        IF FOUND THEN
            PERFORM add_passages(_file, coalesce(f.collection_id, f.conversation_id), _index);
            PERFORM add_embeddings(_file, _model, _embeddings) WHERE _model IS NOT NULL;
        END IF;
    END IF;
    since := lock_claim(_file, 'files', _claim);
    IF since IS NULL THEN
        PERFORM refuse('claim_lost');
    END IF;
    PERFORM end_conversion(_file, _result);
    PERFORM request_embedding(files) FROM files WHERE id = _file AND kind = 'document' AND embedded_with <> _model;
    RETURN effects(f.tenant, f.conversation_id, since, 'true');
END $$;

-- A conversion is tried three times, since a user may be waiting. Then the file fails with `_error`. Other jobs have
-- the tries of `retry_job`.
CREATE OR REPLACE FUNCTION retry_or_fail(job jobs, _error jsonb, _retry_after_s double precision) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF job.kind NOT IN ('conversion', 'transcription') THEN
        PERFORM retry_job(job.subject, _retry_after_s);
    ELSIF job.failures < 2 THEN
        PERFORM retry_job(job.subject, least(_retry_after_s, 60));
    ELSE
        PERFORM end_conversion(job.subject, json_build_object('error', _error));
    END IF;
END $$;

-- Ends a claim that has failed in a way that may pass.
CREATE OR REPLACE FUNCTION retry_file(_file uuid, _claim bigint, _error jsonb, _retry_after_s double precision) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_claim(_file, 'files', _claim);
    job jobs;
BEGIN
    SELECT * INTO job FROM jobs WHERE subject = _file AND since IS NOT NULL;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    PERFORM retry_or_fail(job, _error, _retry_after_s);
    RETURN effects(job.tenant, job.conversation_id, since, 'true');
END $$;

-- Fails an attachment that no worker has taken, so that the rest of its message is answered.
CREATE OR REPLACE FUNCTION abandon_file(_file uuid) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_job(_file);
    job jobs;
BEGIN
    SELECT * INTO job FROM jobs WHERE subject = _file AND kind <> 'embedding' AND stage <> 'claimed';
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    PERFORM end_conversion(_file, json_build_object('error', json_build_object('code', 'no_files_worker', 'detail',
        'No worker reads files. The operator must start `errandry worker files`. Then send the file again.')));
    RETURN effects(job.tenant, job.conversation_id, since, 'true');
END $$;

CREATE OR REPLACE FUNCTION request_embedding(f files) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM add_job('embedding', 'files', f.tenant, f.conversation_id, f.id, NULL);
END $$;

-- Queues a batch of the documents that `_model` has not embedded. Returns whether there may be more.
CREATE OR REPLACE FUNCTION request_embeddings(_model text) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    PERFORM request_embedding(f) FROM (
        SELECT files AS f FROM files JOIN (
            SELECT id FROM files WHERE kind = 'document' AND embedded_with < _model
            UNION ALL SELECT id FROM files WHERE kind = 'document' AND embedded_with > _model) stale USING (id)
        WHERE NOT EXISTS (SELECT FROM jobs WHERE subject = id) LIMIT 1000 FOR KEY SHARE OF files SKIP LOCKED) batch;
    RETURN to_json(FOUND);
END $$;

-- Ends one step. `_model` is set once it has embedded all of the file.
CREATE OR REPLACE FUNCTION finish_embedding(_file uuid, _claim bigint, _model text) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    owner text;
BEGIN
    IF lock_claim(_file, 'files', _claim) IS NULL THEN
        RETURN NULL;
    END IF;
    UPDATE files SET embedded_with = coalesce(_model, '') WHERE id = _file RETURNING tenant INTO owner;
    PERFORM finish_job(_file, _model IS NULL);
    RETURN notify_waiting(ARRAY[owner]);
END $$;
