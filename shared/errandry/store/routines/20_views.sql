-- Rows in the shapes of errandry.resources.

CREATE OR REPLACE FUNCTION draft_view(d drafts) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN jsonb_build_object('version', d.version, 'title', d.title, 'text', d.text, 'data', d.data,
                              'task', d.task, 'author', d.author, 'sources', d.sources, 'created_at', d.created_at);
END $$;

-- The latest draft of the task that was served last.
CREATE OR REPLACE FUNCTION current_draft(_conversation uuid) RETURNS drafts LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT d FROM drafts d
            WHERE conversation_id = _conversation
              AND task = (SELECT coalesce(current_task, task) FROM conversations WHERE id = _conversation)
            ORDER BY version DESC LIMIT 1);
END $$;

CREATE OR REPLACE FUNCTION file_view(f files) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN jsonb_build_object(
        'id', f.id, 'name', f.name, 'media_type', f.media_type, 'size', f.size, 'conversation_id', f.conversation_id,
        'status', f.status, 'error', f.error, 'kind', f.kind, 'pages', f.pages, 'unread_pages', f.unread_pages,
        'transcript', CASE f.kind WHEN 'audio' THEN f.text END, 'expires_at', f.expires_at, 'created_at', f.created_at);
END $$;

-- Those of a message's files that have not been deleted, in its order.
CREATE OR REPLACE FUNCTION attachments_view(_ids uuid[]) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF _ids IS NULL THEN
        RETURN '[]';
    END IF;
    RETURN to_jsonb(ARRAY(SELECT file_view(f) FROM files f WHERE id = ANY (_ids) ORDER BY array_position(_ids, id)));
END $$;

CREATE OR REPLACE FUNCTION run_by(a approvals) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE a.spec ->> 'kind' WHEN 'caller' THEN 'caller' ELSE 'worker' END
$$;

CREATE OR REPLACE FUNCTION approver(a approvals) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN (a.spec ->> 'needs_consent')::boolean THEN coalesce(a.spec ->> 'approver', 'user') ELSE 'operator' END
$$;

-- A call's approver, the arguments that a token may edit, and the bound arguments that nobody may edit.
CREATE OR REPLACE FUNCTION access_view(a approvals) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN jsonb_build_object('approver', approver(a), 'editable', coalesce(a.spec -> 'editable', '[]'),
                              'bound', ARRAY(SELECT json_object_keys(a.spec -> 'bind')));
END $$;

CREATE OR REPLACE FUNCTION approval_view(a approvals) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_build_object(
        'id', a.id, 'conversation_id', a.conversation_id, 'turn_id', a.turn_id, 'status', a.status, 'tool', a.tool,
        'run_by', run_by(a), 'parameters', a.spec -> 'parameters', 'arguments', a.arguments || a.bound,
        'proposed_arguments', a.proposed_arguments || a.bound, 'explanation', a.explanation,
        'approver', access -> 'approver', 'editable', access -> 'editable', 'bound', access -> 'bound',
        'expires_at', a.expires_at, 'decided_by', a.decided_by, 'credential', a.credential, 'decided_at', a.decided_at,
        'reason', a.reason, 'result', a.result, 'sources', a.sources, 'settled_by', a.settled_by,
        'next_turn_id', a.next_turn_id, 'created_at', a.created_at,
        'proposed_by', a.proposed_by, 'node', a.node, 'user_id', a.user_id, 'task', t.task, 'task_version', t.task_version,
        'reported_model', a.reported_model, 'key_id', a.key_id, 'key_name', a.key_name, 'remember', a.remember,
        'remembered_from', a.remembered_from, 'repeats', a.repeats, 'background', a.background,
        'trial', (SELECT trial FROM conversations WHERE id = a.conversation_id))
    FROM access_view(a) access LEFT JOIN turns t ON t.id = a.turn_id
$$;

-- A cost is a string, since most JSON parsers would round a number.
CREATE OR REPLACE FUNCTION usage_view(t turns) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN t.input_tokens IS NOT NULL THEN jsonb_build_object(
        'input_tokens', t.input_tokens, 'cached_input_tokens', t.cached_input_tokens,
        'cache_write_input_tokens', t.cache_write_input_tokens, 'output_tokens', t.output_tokens,
        'cost', trim_scale(t.cost)::text, 'currency', t.currency) END
$$;

-- Whether a later turn has seen this one's message in its history, so that a late reply could overwrite newer work.
CREATE OR REPLACE FUNCTION is_overtaken(t turns) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM turns WHERE conversation_id = t.conversation_id AND exchange > t.exchange
                   AND status IN ('running', 'completed'));
END $$;

CREATE OR REPLACE FUNCTION turn_view(t turns) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
    reply messages;
    retry uuid;
BEGIN
    IF t.status = 'failed' THEN
        SELECT id INTO retry FROM turns WHERE conversation_id = t.conversation_id AND exchange >= t.exchange AND retry_of = t.id;
    END IF;
    SELECT * INTO reply FROM messages
    WHERE conversation_id = t.conversation_id AND exchange = t.exchange AND place = 2 * t.step + 1;
    RETURN json_build_object(
        'id', t.id, 'conversation_id', t.conversation_id, 'status', t.status, 'outcome', t.outcome,
        'message', nullif(reply.text, ''), 'sources', coalesce(reply.sources, '[]'), 'facts', t.facts,
        'draft', (SELECT draft_view(d) FROM drafts d
                  WHERE conversation_id = t.conversation_id AND version = reply.draft_version),
        'approval', (SELECT approval_view(a) FROM approvals a WHERE t.outcome = 'approval' AND turn_id = t.id),
        'partial', t.partial, 'usage', usage_view(t), 'error', t.error, 'attempt', t.attempt, 'model', t.model,
        'reported_model', t.reported_model, 'task', t.task, 'task_version', t.task_version, 'retry_of', t.retry_of,
        'retried_by', retry,
        'can_retry', CASE WHEN t.status = 'failed' AND retry IS NULL THEN NOT is_overtaken(t) ELSE false END,
        'feedback', CASE WHEN t.rating IS NOT NULL
                         THEN json_build_object('rating', t.rating, 'comment', t.comment, 'created_at', t.rated_at) END,
        'message_metadata', t.message_metadata, 'created_at', t.created_at, 'started_at', t.started_at, 'first_token_at', t.first_token_at,
        'ended_at', t.ended_at);
END $$;

CREATE OR REPLACE FUNCTION attempt_view(a attempts) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_build_object('number', a.number, 'model', a.model, 'calls', a.calls::json, 'reply', a.reply,
                             'error', a.error, 'ended_at', a.ended_at)
$$;

CREATE OR REPLACE FUNCTION message_view(m messages) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_build_object(
        'role', m.role, 'text', m.text, 'turn_id', m.turn_id, 'action', m.action, 'transcribed', m.transcribed,
        'approval_id', CASE WHEN m.turn_id IS NOT NULL THEN m.call -> 'id' END, 'tool', m.call -> 'name',
        'arguments', m.call -> 'arguments', 'proposed_arguments', m.call -> 'proposed_arguments',
        'approver', m.call -> 'approver', 'status', m.status, 'draft_version', m.draft_version,
        'attachments', attachments_view(m.file_ids), 'sources', coalesce(m.sources, '[]'),
        'task', m.task, 'metadata', m.metadata, 'created_at', m.created_at)
$$;

CREATE OR REPLACE FUNCTION conversation_summary(c conversations) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object(
        'id', c.id, 'task', c.task, 'task_version', c.task_version, 'external_id', c.external_id,
        'user', c.user_profile, 'language', c.language, 'metadata', c.metadata, 'paused', c.paused,
        'wanted_version', c.wanted_version, 'current_task', c.current_task, 'trial', c.trial,
        'created_at', c.created_at, 'updated_at', c.updated_at)
$$;

CREATE OR REPLACE FUNCTION conversation_view(c conversations) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN conversation_summary(c) || jsonb_build_object(
        'inputs', c.inputs, 'facts', c.facts,
        'draft', (SELECT draft_view(d) FROM current_draft(c.id) d WHERE version IS NOT NULL),
        'pending_approval', (SELECT approval_view(a) FROM approvals a WHERE conversation_id = c.id AND status = 'pending'
                             ORDER BY background, id LIMIT 1),
        'active_turn_id', (SELECT id FROM turns WHERE conversation_id = c.id AND ended_at IS NULL AND exchange IS NOT NULL
                           ORDER BY exchange, step LIMIT 1),
        'path', ARRAY(SELECT jsonb_array_elements((coalesce(state_in_blocks(c.id), c.state) -> 'path')::jsonb)
                             - '{arguments, is_json}'::text[]),
        'sequence', last_sequence(c.id));
END $$;

-- Found through its job, since any number of turns may be queued beside it.
CREATE OR REPLACE FUNCTION running_turn(_conversation uuid) RETURNS SETOF turns LANGUAGE sql STABLE AS $$
    SELECT * FROM turns
    WHERE id = (SELECT subject FROM jobs WHERE conversation_id = _conversation AND exclusive) AND status = 'running'
$$;

-- All that an event stream needs to catch up, from one snapshot. A page ends after `_limit` events or about a
-- megabyte, since the gateway keeps the page in memory until the client has read it.
CREATE OR REPLACE FUNCTION events_after(_tenant text, _conversation uuid, _sequence int, _limit int) RETURNS json
LANGUAGE plpgsql STABLE AS $$
DECLARE
    page json[];
    bytes int := 0;
    event events;
BEGIN
    FOR event IN
        SELECT * FROM events
        WHERE conversation_id = _conversation AND sequence > _sequence AND sequence <= _sequence + _limit ORDER BY sequence
    LOOP
        page := page || event.data::json;
        bytes := bytes + octet_length(page[cardinality(page)]::text);
        EXIT WHEN bytes > 1000000;
    END LOOP;
    RETURN (
        SELECT json_build_object(
            'last_sequence', last_sequence(c.id), 'turn_id', t.id, 'stream', t.stream, 'events', page)
        FROM conversations c
        LEFT JOIN running_turn(c.id) t ON true
        WHERE c.id = _conversation AND c.tenant = _tenant);
END $$;
