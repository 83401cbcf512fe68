-- Conversations and their drafts.

-- `_new` is {external_id, task, task_version, own_task, user, inputs, metadata, state, facts, wanted_version, trial}.
-- A trial may bring its version as `unpublished`.
-- An import of an assistant's conversation also has `tasks`, as for `import_tasks`.
CREATE OR REPLACE FUNCTION add_conversation(_tenant text, _new json) RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
    added uuid;
    has_tasks boolean;
BEGIN
    IF _new -> 'unpublished' IS NOT NULL THEN
        PERFORM store_version(_new -> 'unpublished');
    END IF;
    SELECT task_names IS NOT NULL INTO has_tasks FROM task_versions WHERE version = _new ->> 'task_version' FOR KEY SHARE;
    IF NOT FOUND THEN
        PERFORM refuse('task_not_found');
    END IF;
    INSERT INTO conversations (tenant, external_id, task, task_version, own_task, user_id, user_profile, inputs, metadata,
                               language, state, facts, wanted_version, is_assistant, trial)
    VALUES (_tenant, _new ->> 'external_id', _new ->> 'task', _new ->> 'task_version', (_new ->> 'own_task')::boolean,
            _new #>> '{user,id}', (_new -> 'user')::jsonb, _new -> 'inputs', (_new -> 'metadata')::jsonb,
            _new #>> '{user,language}', coalesce(_new -> 'state', '{}'), coalesce(_new -> 'facts', '{}'),
            _new ->> 'wanted_version', has_tasks, coalesce((_new ->> 'trial')::boolean, false))
    ON CONFLICT (tenant, external_id) WHERE external_id IS NOT NULL DO NOTHING
    RETURNING id INTO added;
    IF added IS NULL THEN
        PERFORM refuse('external_id_taken');
    END IF;
    RETURN added;
END $$;

-- Adds the `messages` and `drafts` of `_rows`.
CREATE OR REPLACE FUNCTION import_rows(_tenant text, _conversation uuid, _task text, _rows jsonb, _file_limits jsonb,
                                       _after_exchange int DEFAULT 0) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO messages (conversation_id, exchange, place, role, text, action, transcribed, call, status, draft_version,
                          created_at, metadata, task, sources, file_ids)
    SELECT _conversation, _after_exchange + exchange, place, role, text, action, transcribed, call, status, draft_version,
           coalesce(created_at, now()), nullif(metadata, 'null'), task, nullif(sources, '[]'),
           CASE WHEN given -> 'attachments' -> 0 IS NOT NULL
                THEN take_files(_tenant, _conversation, given || jsonb_build_object('file_limits', _file_limits)) END
    FROM jsonb_array_elements(_rows -> 'messages') given, jsonb_populate_record(NULL::messages, given);
    INSERT INTO drafts
    SELECT _conversation, version, title, text, author, sources, coalesce(created_at, now()), data, coalesce(task, _task)
    FROM jsonb_populate_recordset(NULL::drafts, _rows -> 'drafts');
END $$;

-- An imported conversation brings messages and drafts, but no turns or approvals, so it cannot make a tool run.
-- They are in `_history`, or else in the chunks of the file that it names as `parts`.
CREATE OR REPLACE FUNCTION create_conversation(_tenant text, _new json, _history jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    added uuid := add_conversation(_tenant, _new);
    part bytea;
BEGIN
    IF _history IS NOT NULL THEN
        UPDATE conversations SET language = coalesce(_history ->> 'language', language) WHERE id = added;
        PERFORM import_rows(_tenant, added, _new ->> 'task', _history, _history -> 'file_limits');
        FOR part IN SELECT data FROM file_chunks WHERE file_id = (_history ->> 'parts')::uuid ORDER BY number LOOP
            PERFORM import_rows(_tenant, added, _new ->> 'task', convert_from(part, 'UTF8')::jsonb, _history -> 'file_limits');
        END LOOP;
        PERFORM import_tasks(added, _new -> 'tasks');
        PERFORM import_summary(added, _history -> 'summary');
    END IF;
    RETURN json_build_object('conversation_id', added,
                             'answer', (SELECT conversation_view(c) FROM conversations c WHERE id = added));
END $$;

-- Returns the id of its record, and the ids of the turns that were running, so that their model calls can be closed.
-- `record_erasure` describes `_erasure`.
CREATE OR REPLACE FUNCTION delete_conversation(_tenant text, _conversation uuid, _erasure jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_own_conversation(_tenant, _conversation, 'conversation_not_found');
    erasure uuid := record_erasure(_tenant, _conversation, _erasure);
    queued int;
    running json;
    version text;
    versions text[] := ARRAY(SELECT task_version FROM conversation_tasks WHERE conversation_id = _conversation);
BEGIN
    SELECT count(*) FILTER (WHERE status = 'queued'), json_agg(id) FILTER (WHERE status = 'running')
    INTO queued, running FROM turns WHERE conversation_id = _conversation AND ended_at IS NULL;
    PERFORM add_count('backlog', _tenant, -queued);
    DELETE FROM conversations WHERE id = _conversation RETURNING task_version INTO version;
    PERFORM delete_unused_versions(versions || version);
    RETURN effects(_tenant, _conversation, since,
                   json_build_object('erasure_id', erasure, 'running', coalesce(running, '[]')));
END $$;

-- Adds a version of the current task's draft. It keeps the previous title unless given one, and a user's edit keeps the
-- previous sources. It never keeps the previous data, which describes another text. `_passages` are the sources
-- that the turn has found in documents.
CREATE OR REPLACE FUNCTION add_draft(_conversation uuid, _turn uuid, _title text, _text text, _data json,
                                     _passages jsonb) RETURNS drafts LANGUAGE plpgsql AS $$
DECLARE
    earlier drafts := current_draft(_conversation);
    cited jsonb := coalesce((SELECT draft_sources(t, earlier, _title, _text, _passages) FROM turns t WHERE id = _turn),
                            earlier.sources, '[]');
    d drafts;
BEGIN
    -- A locked draft must not bear a title that a user wrote.
    IF _turn IS NOT NULL AND _title IS NULL AND earlier.title IS NOT NULL
        AND (SELECT (state ->> 'locked')::boolean FROM conversations WHERE id = _conversation)
        AND EXISTS (SELECT FROM drafts WHERE conversation_id = _conversation AND author = 'user' AND title = earlier.title) THEN
        earlier.title := NULL;
    END IF;
    INSERT INTO drafts (conversation_id, version, title, text, data, author, sources, task)
    SELECT id, (SELECT coalesce(max(version), 0) + 1 FROM drafts WHERE conversation_id = _conversation),
           coalesce(_title, earlier.title), _text, _data, CASE WHEN _turn IS NULL THEN 'user' ELSE 'assistant' END, cited,
           coalesce(current_task, task)
    FROM conversations WHERE id = _conversation
    RETURNING * INTO d;
    PERFORM emit(_conversation, _turn, 'draft.completed', draft_view(d));
    RETURN d;
END $$;

CREATE OR REPLACE FUNCTION edit_draft(_tenant text, _conversation uuid, _base_version int, _title text, _text text,
                                      _by_token boolean) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_own_conversation(_tenant, _conversation, 'conversation_not_found');
    d drafts := current_draft(_conversation);
BEGIN
    IF _by_token AND (SELECT (state ->> 'locked')::boolean FROM conversations WHERE id = _conversation) THEN
        PERFORM refuse('draft_locked');
    ELSIF coalesce(d.version, 0) <> _base_version THEN
        PERFORM refuse('stale_draft');
    END IF;
    -- A running turn has read the old draft, and would overwrite the edit.
    IF EXISTS (SELECT FROM turns WHERE conversation_id = _conversation AND ended_at IS NULL AND status = 'running') THEN
        PERFORM refuse('conversation_busy');
    END IF;
    UPDATE conversations SET updated_at = now() WHERE id = _conversation;
    d := add_draft(_conversation, NULL, _title, _text, NULL, NULL);
    RETURN effects(_tenant, _conversation, since, draft_view(d)::json);
END $$;

-- The answer may be stored under an Idempotency-Key, so it holds only the nonce that the token is derived from.
CREATE OR REPLACE FUNCTION issue_token(_tenant text, _conversation uuid, _key uuid, _hash bytea, _nonce text, _access text,
                                       _ttl_s double precision) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    until timestamptz := now() + make_interval(secs => _ttl_s);
BEGIN
    PERFORM lock_own_conversation(_tenant, _conversation, 'conversation_not_found');
    INSERT INTO tokens VALUES (_hash, _conversation, _key, _access, until);
    RETURN json_build_object('conversation_id', _conversation,
                             'answer', json_build_object('nonce', _nonce, 'expires_at', until));
END $$;
