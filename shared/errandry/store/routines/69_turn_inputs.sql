-- What an llm worker reads for a turn or a summary: the history, the draft, the tools and the assistant.

-- The task's calls that wait for a decision or a result.
CREATE OR REPLACE FUNCTION open_calls(_conversation uuid, _task text) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(json_agg(json_build_object('id', id, 'name', tool, 'arguments', arguments) ORDER BY id), '[]')
            FROM approvals
            WHERE conversation_id = _conversation AND status IN ('pending', 'approved', 'running') AND coalesce(task, _task) = _task);
END $$;

-- The task's tools that the turn may use. Null while a foreground call or 20 others are open, or once `_calls` have led
-- to this turn. That limit stops a model that runs away; a tree that goes through a list is bounded by its steps.
CREATE OR REPLACE FUNCTION offered_tools(t turns, _names text[], _own_task boolean, _calls int) RETURNS json
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF cardinality(_names) = 0 THEN
        RETURN '[]';
    ELSIF (SELECT count(*) >= 20 OR bool_or(NOT background) FROM approvals
           WHERE conversation_id = t.conversation_id AND status IN ('pending', 'approved', 'running')) THEN
        RETURN NULL;
    ELSIF t.calls >= _calls THEN
        IF NOT (SELECT document::jsonb @? '$.tree.nodes.*.type ? (@ == "each")' FROM task_versions WHERE version = t.task_version) THEN
            RETURN NULL;
        END IF;
    END IF;
    RETURN (SELECT coalesce(json_agg(spec ORDER BY array_position(_names, name)), '[]') FROM tools
            WHERE name = ANY (_names) AND (NOT _own_task OR is_granted(spec, t.tenant)));
END $$;

-- A lower bound on errandry.conversation.history's count: three bytes a token, plus the message's markers.
CREATE OR REPLACE FUNCTION least_tokens(m messages) RETURNS int LANGUAGE sql IMMUTABLE AS $$
    SELECT octet_length(m.text) / 3 + CASE WHEN m.role IN ('assistant', 'tool') THEN 56 ELSE 8 END
$$;

-- How much history a task can use. `_tokens` has that for each model; a task whose model is not there gets none.
CREATE OR REPLACE FUNCTION history_tokens(v task_versions, _tokens jsonb) RETURNS int LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce((_tokens ->> coalesce(v.model, 'default'))::int, 0)
$$;

-- With a `_task` of an assistant, that task's last 20 exchanges before `_first` are added, however long ago they were.
CREATE OR REPLACE FUNCTION entries_of(_conversation uuid, _first int, _last int, _task text DEFAULT NULL) RETURNS json
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT json_agg(m) FROM (
        SELECT role, text, exchange, action, transcribed, call, status, draft_version, created_at, seen_until, task,
               turn_id IS NOT NULL AS has_turn, coalesce(facts, '{}') AS facts,
               CASE WHEN file_ids IS NOT NULL THEN ARRAY(
                   SELECT json_build_object('id', id, 'name', name, 'kind', kind, 'error', error ->> 'code', 'tokens', tokens,
                                            'unread_pages', unread_pages)
                   FROM files WHERE id = ANY (file_ids) ORDER BY array_position(file_ids, id)) END AS attachments,
               role = 'event' AND coalesce(metadata -> 'errandry_reminder' = 'true', false) AS is_reminder
        FROM (SELECT * FROM messages WHERE conversation_id = _conversation AND exchange BETWEEN _first AND _last
              UNION ALL
              SELECT * FROM messages WHERE conversation_id = _conversation AND task = _task AND exchange IN (
                  SELECT DISTINCT exchange FROM messages WHERE conversation_id = _conversation AND task = _task AND exchange < _first
                  ORDER BY exchange DESC LIMIT 20) AND _task IS NOT NULL) found
        ORDER BY exchange, place) m);
END $$;

CREATE OR REPLACE FUNCTION draft_of(_conversation uuid) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT json_build_object('version', d.version, 'title', d.title, 'text', d.text, 'data', d.data)
            FROM current_draft(_conversation) d WHERE d.version IS NOT NULL);
END $$;

CREATE OR REPLACE FUNCTION summary_of(_conversation uuid) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT json_build_object('parts', parts, 'last_exchange', last_exchange) FROM summaries
                     WHERE conversation_id = _conversation), '{"parts": {}, "last_exchange": 0}');
END $$;

-- Returns the exchanges since the last reply and up to `_exchanges` before them, but no more than could fit in `_tokens`.
-- `_task` is as for `entries_of`.
CREATE OR REPLACE FUNCTION history_of(t turns, _task text, _exchanges int, _tokens int) RETURNS json
LANGUAGE plpgsql STABLE AS $$
DECLARE
    oldest int := t.exchange;
    answered int;
    message record;
BEGIN
    FOR message IN
        SELECT exchange, role, least_tokens(m) AS tokens
        FROM messages m WHERE conversation_id = t.conversation_id AND exchange <= t.exchange
        ORDER BY exchange DESC, place DESC
    LOOP
        IF answered IS NULL AND message.role = 'assistant' AND message.exchange < t.exchange THEN
            answered := message.exchange;
        END IF;
        EXIT WHEN message.exchange <= answered - _exchanges;
        oldest := message.exchange;
        _tokens := _tokens - message.tokens;
        EXIT WHEN _tokens < 0;
    END LOOP;
    RETURN entries_of(t.conversation_id, least(oldest, t.exchange - 1), t.exchange, _task);
END $$;

-- All that an llm worker needs for a turn. `v` is the version that serves it, and `own` the conversation's. A task that
-- bounds its history also gets up to 100 more exchanges, if its summary does not cover them yet.
CREATE OR REPLACE FUNCTION turn_input(t turns, _claim bigint, _tool_calls int, _history_tokens jsonb) RETURNS json
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT json_build_object(
            'turn_id', t.id, 'conversation_id', c.id, 'tenant', t.tenant, 'claim', _claim, 'attempt', t.attempt,
            'stream', t.stream, 'notes', t.notes, 'trace', t.trace,
            'age_s', extract(epoch FROM clock_timestamp() - t.started_at)::double precision,
            'task', coalesce(t.task, c.task), 'task_version', v.version, 'user', c.user_profile, 'inputs', c.inputs,
            'language', c.language, 'state', c.state, 'facts', c.facts, 'context', c.context,
            'open_calls', CASE WHEN cardinality(v.tool_names) > 0 THEN open_calls(c.id, t.task) END,
            'tools', offered_tools(t, v.tool_names, is_own_task(c, t.task), _tool_calls),
            'trusted', (SELECT json_object_agg(tool, c.trusted_tools #> ARRAY[consent_key(c.current_task, tool), 'fingerprint'])
                        FROM unnest(v.tool_names) tool WHERE c.trusted_tools <> '{}'),
            'draft', draft_of(c.id), 'summary', summary, 'own_task', is_own_task(c, t.task),
            'documents', (SELECT count(*) FROM files WHERE conversation_id = c.id AND kind = 'document'),
            'assistant', CASE WHEN c.is_assistant THEN assistant_input(c, t) END,
            'history', history_of(t, nullif(t.task, c.task), v.history_exchanges + least(greatest(
                t.exchange - v.history_exchanges - (summary ->> 'last_exchange')::int, 0), 100), history_tokens(v, _history_tokens)))
        FROM conversations c JOIN task_versions v ON v.version = coalesce(t.task_version, c.task_version)
        LEFT JOIN LATERAL (SELECT summary_of(c.id) AS summary FROM task_versions own
                           WHERE own.version = c.task_version AND own.summarize OFFSET 0) s ON true
        WHERE c.id = t.conversation_id);
END $$;

-- What a turn needs to know of its assistant. `tasks` and `served` are there only if the turn has no task.
CREATE OR REPLACE FUNCTION assistant_input(c conversations, t turns) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN json_build_object(
        'version', c.task_version, 'has_chosen', t.task_version IS NOT NULL,
        'tasks', CASE WHEN t.task IS NULL THEN task_choices(c) END,
        'served', CASE WHEN t.task IS NULL
                       THEN ARRAY(SELECT task FROM conversation_tasks WHERE conversation_id = c.id ORDER BY served_at DESC) END,
        'other_draft', (SELECT json_build_object('version', version, 'title', title, 'text', text) FROM drafts
                        WHERE conversation_id = c.id AND task IS DISTINCT FROM t.task ORDER BY version DESC LIMIT 1));
END $$;
