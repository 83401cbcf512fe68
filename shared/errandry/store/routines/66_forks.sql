-- A copy of a conversation as it was at an earlier time. Like an import, it has no turns and no approvals.

-- What a conversation's rows do not keep of its past.
CREATE OR REPLACE FUNCTION snapshot_of(c conversations) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN json_build_object(
        'task_version', c.task_version, 'state', coalesce(state_in_blocks(c.id), c.state), 'facts', c.facts, 'current_task', c.current_task,
        'tasks', CASE WHEN c.is_assistant THEN ARRAY(SELECT k FROM conversation_tasks k WHERE conversation_id = c.id) END);
END $$;

-- Copies the messages from before `_until`, and the outcomes of their calls, so that no call is made again.
CREATE OR REPLACE FUNCTION copy_messages(c conversations, _fork uuid, _until timestamptz, _file_limits jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO messages (conversation_id, exchange, place, role, text, action, transcribed, call, status, draft_version,
                          created_at, seen_until, facts, metadata, task, sources, file_ids)
    SELECT _fork, exchange, place, role, text, action, transcribed, call, status, draft_version,
           created_at, seen_until, facts, metadata, task, sources,
           CASE WHEN file_ids IS NOT NULL THEN take_files(c.tenant, _fork, jsonb_build_object(
               'file_limits', _file_limits, 'attachments', ARRAY(
                   SELECT jsonb_build_object('file_id', id) FROM files WHERE id = ANY (file_ids)
                   ORDER BY array_position(file_ids, id)))) END
    FROM messages WHERE conversation_id = c.id AND (created_at < _until OR (role = 'tool' AND call ->> 'id' IN (
        SELECT id::text FROM approvals WHERE conversation_id = c.id AND created_at < _until)));
    INSERT INTO messages (conversation_id, exchange, place, role, text, call, status, task)
    SELECT _fork, exchange, 2 * step + 2, 'tool', '', call_of(a), 'superseded', task FROM approvals a
    WHERE conversation_id = c.id AND status = 'pending' AND created_at < _until
    ON CONFLICT (conversation_id, exchange, place) DO UPDATE SET status = excluded.status;
END $$;

-- `_snapshot` is from the time `_until`. A task whose version has changed since then begins again.
-- The caller has locked the row of `c`.
CREATE OR REPLACE FUNCTION fork_conversation(c conversations, _until timestamptz, _snapshot json, _file_limits jsonb)
RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
    fork uuid;
    kept conversations := json_populate_record(NULL::conversations, _snapshot);
BEGIN
    IF EXISTS (SELECT FROM approvals a WHERE conversation_id = c.id AND status IN ('pending', 'approved', 'running')
               AND created_at < _until AND (status <> 'pending' OR background OR approver(a) <> 'user')) THEN
        PERFORM refuse('call_under_way');
    END IF;
    IF kept.task_version <> c.task_version OR EXISTS (
        SELECT FROM conversation_tasks k, json_populate_recordset(k, (_snapshot ->> 'tasks')::json) before
        WHERE k.conversation_id = c.id AND k.task = before.task AND k.task_version <> before.task_version) THEN
        SELECT '{}', '{}', NULL, '{}' INTO kept.state, kept.facts, kept.current_task, _snapshot;
    END IF;
    INSERT INTO conversations (tenant, task, task_version, own_task, user_id, user_profile, inputs, metadata, language,
                               wanted_version, is_assistant, trial, state, facts, current_task)
    VALUES (c.tenant, c.task, c.task_version, c.own_task, c.user_id, c.user_profile, c.inputs, c.metadata, c.language,
            c.wanted_version, c.is_assistant, c.trial, kept.state, kept.facts, kept.current_task)
    RETURNING id INTO fork;
    INSERT INTO conversation_tasks (conversation_id, task, task_version, own_task, state, facts, served_at)
    SELECT fork, task, task_version, own_task, state, facts, served_at
    FROM json_populate_recordset(NULL::conversation_tasks, (_snapshot ->> 'tasks')::json);
    PERFORM copy_messages(c, fork, _until, _file_limits);
    INSERT INTO drafts (conversation_id, version, title, text, data, author, sources, task, created_at)
    SELECT fork, version, title, text, data, author, sources, task, created_at FROM drafts
    WHERE conversation_id = c.id AND created_at < _until;
    PERFORM import_summary(fork, (
        SELECT jsonb_build_object('parts', parts, 'last_exchange', last_exchange) FROM summaries s
        WHERE conversation_id = c.id AND NOT EXISTS (
            SELECT FROM messages WHERE conversation_id = c.id AND exchange <= s.last_exchange AND created_at >= _until)));
    RETURN fork;
END $$;
