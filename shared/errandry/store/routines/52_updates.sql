-- Changes to a conversation that is under way: its user and metadata, a pause, and the version of its task.

-- The version that `_wanted` stands for, and whether it is the tenant's own. No row if the task has no such version.
CREATE OR REPLACE FUNCTION find_version(c conversations, _wanted text) RETURNS TABLE (version text, own boolean)
LANGUAGE sql AS $$
    SELECT version, own FROM (
        (SELECT version, tenant <> '' AS own, is_base FROM tasks
         WHERE _wanted = 'latest' AND tenant IN ('', c.tenant) AND name = c.task ORDER BY tenant DESC LIMIT 1)
        UNION ALL
        (SELECT version, tenant <> '', is_base FROM task_history
         WHERE version = _wanted AND tenant IN ('', c.tenant) AND name = c.task ORDER BY tenant LIMIT 1)) found
    WHERE NOT is_base
$$;

-- Whether the current task has no walk under way, or one that a fault of its version has stopped.
CREATE OR REPLACE FUNCTION is_between_walks(c conversations) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN c.state ->> 'at' IS NULL OR coalesce((
        SELECT error ->> 'code' IN ('expression_failed', 'dead_end') FROM turns
        WHERE conversation_id = c.id AND ended_at IS NOT NULL AND exchange IS NOT NULL AND task = coalesce(c.current_task, c.task)
        ORDER BY exchange DESC, step DESC LIMIT 1), false);
END $$;

-- Changes to the wanted version, and returns whether it did. The caller has made sure that no turn is running.
-- A walk ends on the version that it began with, unless it `_restarts`.
CREATE OR REPLACE FUNCTION follow_version(c conversations, _restarts boolean) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    target record;
    has_tasks boolean;
BEGIN
    SELECT * INTO target FROM find_version(c, c.wanted_version) WHERE version <> c.task_version;
    IF NOT FOUND OR NOT (_restarts OR is_between_walks(c)) THEN
        RETURN false;
    END IF;
    SELECT task_names IS NOT NULL INTO has_tasks FROM task_versions WHERE version = target.version FOR KEY SHARE;
    IF NOT FOUND THEN
        RETURN false;
    ELSIF c.is_assistant AND NOT has_tasks THEN -- The current task's state is of no use to the task that takes over.
        UPDATE conversation_tasks SET state = c.state, facts = c.facts WHERE conversation_id = c.id AND task = c.current_task;
        UPDATE conversations SET current_task = NULL, state = '{}', facts = '{}' WHERE id = c.id;
    END IF;
    UPDATE conversations SET task_version = target.version, own_task = target.own, is_assistant = has_tasks,
                             wanted_version = nullif(wanted_version, target.version)
    WHERE id = c.id;
    RETURN true;
END $$;

CREATE OR REPLACE FUNCTION emit_update(_conversation uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM emit(id, NULL, 'conversation.updated', jsonb_build_object(
        'user', user_profile, 'language', language, 'task_version', task_version, 'wanted_version', wanted_version,
        'paused', paused))
    FROM conversations WHERE id = _conversation;
END $$;

-- `_old` with the keys of `_new` over it. A key whose new value is null is removed.
CREATE OR REPLACE FUNCTION merged(_old jsonb, _new jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
    SELECT (_old || coalesce(_new, '{}')) - ARRAY(SELECT key FROM jsonb_each(_new) WHERE value = 'null')
$$;

-- Cancels the open turns. The follow-up of a tool call waits instead, so that its outcome is told afterwards.
CREATE OR REPLACE FUNCTION pause_turns(_tenant text, _conversation uuid, _shown jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM cancel_turns(_tenant, _conversation, ARRAY(
        SELECT id FROM turns WHERE conversation_id = _conversation AND ended_at IS NULL AND (status = 'running' OR calls = 0)
        ORDER BY exchange, step), _shown);
    DELETE FROM jobs WHERE conversation_id = _conversation AND kind = 'turn';
END $$;

-- Queues a turn for the user's last messages, as if they had started one, unless they have a reply or will get one.
CREATE OR REPLACE FUNCTION answer_user(_tenant text, _conversation uuid, _queued_turns int) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    answered int := coalesce((SELECT exchange FROM messages WHERE conversation_id = _conversation
                              AND role IN ('agent', 'assistant') ORDER BY exchange DESC LIMIT 1), 0);
    m messages;
    earlier turns;
    t turns;
BEGIN
    SELECT * INTO m FROM messages WHERE conversation_id = _conversation AND exchange > answered AND role = 'user'
    ORDER BY exchange DESC LIMIT 1;
    SELECT * INTO earlier FROM turns WHERE conversation_id = _conversation AND exchange >= m.exchange AND by_user
    ORDER BY exchange DESC, step DESC LIMIT 1;
    IF m.exchange IS NULL OR earlier.status = 'queued' THEN
        RETURN;
    END IF;
    PERFORM admit(_tenant, _queued_turns);
    PERFORM drop_pending_approval(_conversation);
    SELECT _conversation, true, 0, m.metadata, earlier.task, CASE WHEN earlier.status = 'failed' THEN earlier.id END
    INTO t.conversation_id, t.by_user, t.calls, t.message_metadata, t.task, t.retry_of;
    t := placed_in(t, coalesce(earlier.exchange, m.exchange));
    t.id := add_turn(t);
    IF t.retry_of IS NOT NULL THEN
        PERFORM set_failed_turn(t, NULL);
    ELSE
        UPDATE messages SET turn_id = t.id
        WHERE conversation_id = _conversation AND exchange > answered AND role = 'user'
          AND (turn_id IS NULL OR exchange = m.exchange);
    END IF;
END $$;

-- `_changes` has any of {user, metadata, task_version, paused, reply}, and with `reply` also the limit `queued_turns`.
-- `_shown` is as for `partial_of`.
CREATE OR REPLACE FUNCTION update_conversation(_tenant text, _conversation uuid, _changes jsonb, _shown jsonb)
RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_own_conversation(_tenant, _conversation, 'conversation_not_found');
    wanted text := _changes ->> 'task_version';
    before conversations;
    c conversations;
BEGIN
    SELECT * INTO before FROM conversations WHERE id = _conversation;
    IF before.trial AND wanted <> before.task_version THEN
        PERFORM refuse('trial_version_fixed');
    ELSIF wanted NOT IN ('latest', before.task_version) AND NOT EXISTS (SELECT FROM find_version(before, wanted)) THEN
        PERFORM refuse('unknown_version');
    END IF;
    UPDATE conversations SET
        user_profile = merged(user_profile, _changes -> 'user'),
        user_id = merged(user_profile, _changes -> 'user') ->> 'id',
        language = coalesce(_changes #>> '{user,language}', language),
        metadata = merged(metadata, _changes -> 'metadata'),
        paused = coalesce((_changes ->> 'paused')::boolean, paused),
        wanted_version = nullif(coalesce(wanted, wanted_version), task_version),
        updated_at = now()
    WHERE id = _conversation RETURNING * INTO c;
    IF octet_length(c.metadata::text) > 32768 THEN
        PERFORM refuse('metadata_too_large');
    END IF;
    IF before.user_id IS NOT NULL AND c.user_id IS DISTINCT FROM before.user_id THEN -- One person's consent is not another's.
        UPDATE conversations SET trusted_tools = '{}' WHERE id = _conversation;
    END IF;
    IF c.paused AND NOT before.paused THEN
        PERFORM pause_turns(_tenant, _conversation, _shown);
    ELSIF before.paused AND NOT c.paused THEN
        IF (_changes ->> 'reply')::boolean THEN
            PERFORM answer_user(_tenant, _conversation, (_changes ->> 'queued_turns')::int);
        END IF;
        PERFORM resume_schedules(_conversation);
    END IF;
    IF NOT EXISTS (SELECT FROM running_turn(_conversation)) THEN
        PERFORM follow_version(c, false);
    END IF;
    SELECT * INTO c FROM conversations WHERE id = _conversation;
    IF conversation_summary(c) - 'updated_at' <> conversation_summary(before) - 'updated_at' THEN
        PERFORM emit_update(_conversation);
    END IF;
    PERFORM advance(_conversation);
    RETURN effects(_tenant, _conversation, since, conversation_view(c));
END $$;
