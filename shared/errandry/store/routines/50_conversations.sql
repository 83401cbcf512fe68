-- Conversations and their drafts.

-- `_new` is {external_id, task, task_version, user, inputs, metadata}. Returns null if the external id is taken.
CREATE OR REPLACE FUNCTION add_conversation(_tenant text, _new json) RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
    added uuid;
BEGIN
    INSERT INTO conversations (tenant, external_id, task, task_version, user_id, user_profile, inputs, metadata, language)
    VALUES (_tenant, _new ->> 'external_id', _new ->> 'task', _new ->> 'task_version', _new #>> '{user,id}',
            (_new -> 'user')::jsonb, _new -> 'inputs', (_new -> 'metadata')::jsonb, _new #>> '{user,language}')
    ON CONFLICT (tenant, external_id) WHERE external_id IS NOT NULL DO NOTHING
    RETURNING id INTO added;
    RETURN added;
END $$;

-- An imported conversation brings messages and drafts, but no turns or approvals: history is never consent.
CREATE OR REPLACE FUNCTION create_conversation(_tenant text, _new json, _history jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    added uuid := add_conversation(_tenant, _new);
BEGIN
    IF added IS NULL THEN
        PERFORM refuse('external_id_taken');
    END IF;
    IF _history IS NOT NULL THEN
        UPDATE conversations SET language = coalesce(_history ->> 'language', language) WHERE id = added;
        INSERT INTO messages
        SELECT added, exchange, place, role, text, NULL, action, transcribed, call, status, draft_version,
               coalesce(created_at, now())
        FROM jsonb_populate_recordset(NULL::messages, _history -> 'messages');
        INSERT INTO drafts
        SELECT added, version, title, text, author, sources, coalesce(created_at, now())
        FROM jsonb_populate_recordset(NULL::drafts, _history -> 'drafts');
    END IF;
    RETURN json_build_object('conversation_id', added,
                             'answer', (SELECT conversation_view(c) FROM conversations c WHERE id = added));
END $$;

-- Answers with the turns that were under way, so that their model calls can be closed.
CREATE OR REPLACE FUNCTION delete_conversation(_tenant text, _conversation uuid) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := hold_own(_tenant, _conversation, 'conversation_not_found');
    queued int;
    running json;
BEGIN
    SELECT count(*) FILTER (WHERE status = 'queued'), json_agg(id) FILTER (WHERE status = 'running')
    INTO queued, running FROM turns WHERE conversation_id = _conversation AND ended_at IS NULL;
    PERFORM tally('backlog', _tenant, -queued);
    DELETE FROM conversations WHERE id = _conversation;
    RETURN effects(_tenant, _conversation, since, coalesce(running, '[]'));
END $$;

-- The next version keeps the last one's title unless it brings its own, and cites all that tools have found.
CREATE OR REPLACE FUNCTION add_draft(_conversation uuid, _turn uuid, _title text, _text text) RETURNS drafts
LANGUAGE plpgsql AS $$
DECLARE
    earlier drafts := current_draft(_conversation);
    cited jsonb := coalesce(earlier.sources, '[]');
    source jsonb;
    d drafts;
BEGIN
    FOR source IN
        SELECT jsonb_array_elements(sources) FROM approvals
        WHERE conversation_id = _conversation AND sources <> '[]' ORDER BY id
    LOOP
        IF NOT cited @> jsonb_build_array(source) THEN
            cited := cited || source;
        END IF;
    END LOOP;
    INSERT INTO drafts (conversation_id, version, title, text, author, sources)
    VALUES (_conversation, coalesce(earlier.version, 0) + 1, coalesce(_title, earlier.title), _text,
            CASE WHEN _turn IS NULL THEN 'user' ELSE 'assistant' END, cited)
    RETURNING * INTO d;
    PERFORM emit(_conversation, _turn, 'draft.completed', draft_view(d));
    RETURN d;
END $$;

CREATE OR REPLACE FUNCTION edit_draft(_tenant text, _conversation uuid, _base_version int, _title text, _text text)
RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := hold_own(_tenant, _conversation, 'conversation_not_found');
    d drafts := current_draft(_conversation);
BEGIN
    IF coalesce(d.version, 0) <> _base_version THEN
        PERFORM refuse('stale_draft');
    END IF;
    -- A running turn has read the old draft, and would write over the edit.
    IF EXISTS (SELECT FROM turns WHERE conversation_id = _conversation AND ended_at IS NULL AND status = 'running') THEN
        PERFORM refuse('conversation_busy');
    END IF;
    UPDATE conversations SET updated_at = now() WHERE id = _conversation;
    d := add_draft(_conversation, NULL, _title, _text);
    RETURN effects(_tenant, _conversation, since, draft_view(d)::json);
END $$;

CREATE OR REPLACE FUNCTION issue_token(_tenant text, _conversation uuid, _key uuid, _token text, _access text,
                                       _ttl_s double precision) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    until timestamptz := now() + make_interval(secs => _ttl_s);
BEGIN
    PERFORM hold_own(_tenant, _conversation, 'conversation_not_found');
    INSERT INTO tokens VALUES (sha256(convert_to(_token, 'UTF8')), _conversation, _key, _access, until);
    RETURN json_build_object('conversation_id', _conversation,
                             'answer', json_build_object('token', _token, 'expires_at', until));
END $$;
