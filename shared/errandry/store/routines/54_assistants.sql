-- The tasks of an assistant's conversation. Its turn has no `task_version` until it has been given to a task, or to
-- none. Callers have locked the conversation's row.

-- The version in service of a task that an assistant names. An assistant serves no other assistant.
CREATE OR REPLACE FUNCTION task_in_service(_tenant text, _name text) RETURNS TABLE (version text, own boolean)
LANGUAGE sql STABLE AS $$
    SELECT version, own FROM (
        SELECT version, tenant <> '' AS own FROM tasks WHERE tenant IN ('', _tenant) AND name = _name AND NOT is_base
        ORDER BY tenant DESC LIMIT 1) found
    JOIN task_versions USING (version) WHERE task_names IS NULL
$$;

-- The versions of the tasks to choose from, in the file's order. One that has been deleted goes on where it has served.
CREATE OR REPLACE FUNCTION task_choices(c conversations) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT coalesce(s.version, k.task_version)
        FROM unnest((SELECT task_names FROM task_versions WHERE version = c.task_version)) WITH ORDINALITY n (name, place)
        LEFT JOIN LATERAL task_in_service(c.tenant, name) s ON true
        LEFT JOIN conversation_tasks k ON k.conversation_id = c.id AND k.task = name
        WHERE coalesce(s.version, k.task_version) IS NOT NULL ORDER BY place);
END $$;

-- Whether the tenant wrote the task, so that each of its tools must be granted to the tenant.
CREATE OR REPLACE FUNCTION is_own_task(c conversations, _task text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF NOT c.is_assistant THEN
        RETURN c.own_task;
    END IF;
    RETURN coalesce((SELECT own_task FROM conversation_tasks WHERE conversation_id = c.id AND task = _task), true);
END $$;

-- Makes `_task` the current task: the state and facts of the one before are put aside, and its own are brought back.
-- Returns its version, or null if there is no such task. It keeps its first version, unless the conversation follows
-- the latest. `_restarts` is as for `follow_version`.
CREATE OR REPLACE FUNCTION enter_task(c conversations, _task text, _restarts boolean) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    k conversation_tasks;
    latest record;
BEGIN
    SELECT s.* INTO latest FROM task_in_service(c.tenant, _task) s JOIN task_versions v USING (version)
    WHERE _task = ANY ((SELECT task_names FROM task_versions WHERE version = c.task_version)::text[]) FOR KEY SHARE OF v;
    INSERT INTO conversation_tasks (conversation_id, task, task_version, own_task)
    SELECT c.id, _task, latest.version, latest.own WHERE latest.version IS NOT NULL ON CONFLICT DO NOTHING;
    SELECT * INTO k FROM conversation_tasks WHERE conversation_id = c.id AND task = _task;
    IF NOT FOUND THEN
        RETURN NULL;
    ELSIF c.current_task IS DISTINCT FROM _task THEN
        UPDATE conversation_tasks SET state = c.state, facts = c.facts WHERE conversation_id = c.id AND task = c.current_task;
        UPDATE conversation_tasks SET state = '{}', facts = '{}', served_at = clock_timestamp()
        WHERE conversation_id = c.id AND task = _task;
        UPDATE conversations SET current_task = _task, state = k.state, facts = k.facts WHERE id = c.id RETURNING * INTO c;
    END IF;
    IF c.wanted_version = 'latest' AND latest.version <> k.task_version AND (_restarts OR is_between_walks(c)) THEN
        UPDATE conversation_tasks SET task_version = latest.version, own_task = latest.own
        WHERE conversation_id = c.id AND task = _task RETURNING * INTO k;
    END IF;
    RETURN k.task_version;
END $$;

-- Gives a running turn, and the messages that it answers, to `_task` or to none. Those messages are the ones since the
-- last reply, or since `_first_exchange`. The turn that is returned has no `task_version` if there is no such task.
CREATE OR REPLACE FUNCTION give_turn(t turns, _task text, _first_exchange int, _restarts boolean) RETURNS turns
LANGUAGE plpgsql AS $$
DECLARE
    c conversations;
    version text;
    previous text;
BEGIN
    SELECT * INTO c FROM conversations WHERE id = t.conversation_id;
    version := CASE WHEN _task IS NULL THEN c.task_version ELSE enter_task(c, _task, _restarts) END;
    IF version IS NULL THEN
        RETURN t;
    END IF;
    SELECT nullif(task, c.task) INTO previous FROM turns
    WHERE conversation_id = c.id AND (exchange, step) < (t.exchange, t.step) AND task_version IS NOT NULL
    ORDER BY exchange DESC, step DESC LIMIT 1;
    IF NOT FOUND THEN
        previous := c.current_task;
    END IF;
    UPDATE turns SET task = _task, task_version = version WHERE id = t.id RETURNING * INTO t;
    UPDATE messages SET task = _task
    WHERE conversation_id = c.id AND _task IS NOT NULL AND task IS NULL
      AND (role IN ('event', 'agent') OR (role = 'user' AND t.by_user))
      AND exchange BETWEEN coalesce(_first_exchange, (
          SELECT exchange + 1 FROM messages WHERE conversation_id = c.id AND exchange <= t.exchange AND role = 'assistant'
          ORDER BY exchange DESC LIMIT 1), 1) AND t.exchange;
    IF previous IS DISTINCT FROM _task THEN
        PERFORM emit(c.id, t.id, 'task.switched', jsonb_build_object('from', previous, 'to', _task));
    END IF;
    RETURN t;
END $$;

-- Stores the tasks of an imported conversation. Each of `_tasks` is {task, task_version, own_task, state, facts}. The
-- first is the current one.
CREATE OR REPLACE FUNCTION import_tasks(_conversation uuid, _tasks json) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO conversation_tasks
    SELECT _conversation, task, task_version, own_task, CASE WHEN ordinality = 1 THEN '{}' ELSE state END,
           CASE WHEN ordinality = 1 THEN '{}' ELSE facts END, now() - ordinality * interval '1 microsecond'
    FROM json_populate_recordset(NULL::conversation_tasks, _tasks) WITH ORDINALITY;
    UPDATE conversations SET current_task = _tasks #>> '{0,task}', state = _tasks #> '{0,state}', facts = _tasks #> '{0,facts}'
    WHERE id = _conversation AND _tasks -> 0 IS NOT NULL;
END $$;
