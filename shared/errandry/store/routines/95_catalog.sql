-- Tasks and tools.
-- A `_task` is {name, version, document, tool_names, task_names, history_exchanges, model, summarize, is_base, source,
-- extends, text, file, bundled}.

-- Locks the tenant's tasks, and keeps the folder's from changing.
CREATE OR REPLACE FUNCTION lock_tasks(_tenant text) RETURNS void LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock_shared(hashtextextended('tasks', 0));
    SELECT pg_advisory_xact_lock(hashtextextended('tasks of ' || _tenant, 0));
$$;

-- The newest entry in the history of the task or base that the tenant sees under this name.
CREATE OR REPLACE FUNCTION newest_entry(_tenant text, _name text) RETURNS SETOF task_history LANGUAGE sql STABLE AS $$
    SELECT * FROM task_history WHERE tenant IN ('', _tenant) AND name = _name ORDER BY tenant DESC, number DESC LIMIT 1
$$;

CREATE OR REPLACE FUNCTION is_in_folder(_name text) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM tasks WHERE tenant = '' AND name = _name)
$$;

-- A hash of what was written, so a task that only follows its base keeps it.
CREATE OR REPLACE FUNCTION revision_of(h task_history) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT left(encode(sha256(convert_to(
        (h.tenant = '') || coalesce(h.text, h.source::jsonb::text, h.version), 'UTF8')), 'hex'), 24)
$$;

-- The caller adds what uses the version in the same transaction.
CREATE OR REPLACE FUNCTION store_version(_task json) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- The update locks a version that exists, so that it is not deleted as unused meanwhile. It changes only one that the
    -- first release stored with its `tasks` unread.
    INSERT INTO task_versions SELECT * FROM json_populate_record(NULL::task_versions, _task)
    ON CONFLICT (version) DO UPDATE SET task_names = excluded.task_names WHERE task_versions.task_names IS DISTINCT FROM excluded.task_names;
END $$;

-- Puts the task in service, and adds it to its history if it has changed. The newest 50 entries are kept.
-- Without a `text`, it keeps the one that it has for as long as that says the same. An empty one removes it.
CREATE OR REPLACE FUNCTION put_task(_tenant text, _task json, _saved_by text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    t tasks := json_populate_record(NULL::tasks, _task);
    written text := _task ->> 'text';
    last task_history;
    is_same boolean;
    dropped text[];
BEGIN
    PERFORM store_version(_task);
    INSERT INTO tasks (tenant, name, version, file, bundled, is_base, source, extends)
    VALUES (_tenant, t.name, t.version, t.file, coalesce(t.bundled, false), t.is_base, t.source, t.extends)
    ON CONFLICT (tenant, name) DO UPDATE SET version = excluded.version, file = excluded.file, bundled = excluded.bundled,
        is_base = excluded.is_base, source = excluded.source, extends = excluded.extends;
    SELECT * INTO last FROM task_history WHERE tenant = _tenant AND name = t.name ORDER BY number DESC LIMIT 1;
    is_same := (last.version, last.source::jsonb) IS NOT DISTINCT FROM (t.version, t.source::jsonb);
    written := nullif(coalesce(written, CASE WHEN is_same OR last.source::jsonb = t.source::jsonb THEN last.text END), '');
    IF is_same AND _tenant = '' AND last.text IS NULL THEN -- The first release did not keep a file's text.
        UPDATE task_history SET text = written WHERE tenant = _tenant AND name = t.name AND number = last.number;
    ELSIF NOT is_same OR written IS DISTINCT FROM last.text THEN
        INSERT INTO task_history (tenant, name, number, version, is_base, source, extends, text, saved_by, created_at)
        VALUES (_tenant, t.name, coalesce(last.number, 0) + 1, t.version, t.is_base, t.source, t.extends, written, _saved_by,
                clock_timestamp());
        WITH old AS (
            DELETE FROM task_history WHERE tenant = _tenant AND name = t.name AND number <= last.number + 1 - 50
            RETURNING version)
        SELECT array_agg(version) INTO dropped FROM old;
        PERFORM delete_unused_versions(dropped);
    END IF;
END $$;

-- The version that the task's base has now. A task that extends its own name means the folder's.
CREATE OR REPLACE FUNCTION present_base_version(_t tasks) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT version FROM tasks
    WHERE name = _t.extends AND tenant IN ('', _t.tenant) AND (tenant, name) <> (_t.tenant, _t.name)
    ORDER BY tenant DESC LIMIT 1
$$;

-- The tenant's tasks below `_names`, and the tasks that it sees at and above `_bases`. `stamp` changes when they do.
CREATE OR REPLACE FUNCTION task_relatives(_tenant text, _names text[], _bases text[])
RETURNS TABLE (task tasks, is_below boolean, stamp text) LANGUAGE sql STABLE AS $$
    WITH RECURSIVE below (name) AS (
        SELECT name FROM tasks WHERE tenant = _tenant AND extends = ANY (_names) AND extends <> name
        UNION SELECT t.name FROM below b JOIN tasks t ON t.tenant = _tenant AND t.extends = b.name
    ), above (name) AS (
        SELECT unnest(_bases)
        UNION SELECT t.extends FROM above a JOIN tasks t ON t.tenant = _tenant AND t.name = a.name
    )
    SELECT t, tenant <> '' AND name IN (TABLE below), md5(t::text) FROM tasks t
    WHERE (tenant = _tenant AND name IN (TABLE below)) OR (tenant IN ('', _tenant) AND name IN (TABLE above))
$$;

-- Saves all of `_tasks` or none, and answers with the changes. They were made whole from the relatives that have
-- `_stamps`, so it refuses if those have changed since. Only a dry run's answer holds a task's text.
-- `_base_revisions` has the revision that each of some tasks must have, by name, or null if it must not exist. Their
-- changes also have the new `revision`, and `hides_file`.
CREATE OR REPLACE FUNCTION save_tasks(_tenant text, _tasks json, _names text[], _bases text[], _stamps text[],
                                      _replace boolean, _prune boolean, _dry_run boolean,
                                      _base_revisions json DEFAULT NULL, _saved_by text DEFAULT NULL)
RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    saved text[] := ARRAY(SELECT task ->> 'name' FROM json_array_elements(_tasks) task);
    changes json;
    stale json;
BEGIN
    PERFORM lock_tasks(_tenant);
    IF NOT (SELECT stamps @> _stamps AND stamps <@ _stamps
            FROM (SELECT ARRAY(SELECT stamp FROM task_relatives(_tenant, _names, _bases)) AS stamps) present) THEN
        PERFORM refuse('relatives_changed');
    END IF;
    IF NOT _replace AND EXISTS (SELECT FROM tasks WHERE tenant = _tenant AND name = ANY (_names)) THEN
        PERFORM refuse('task_exists');
    END IF;
    SELECT json_object_agg(key, present) INTO stale
    FROM json_each_text(_base_revisions), LATERAL (SELECT (SELECT revision_of(h) FROM newest_entry(_tenant, key) h)) p (present)
    WHERE present IS DISTINCT FROM value;
    SELECT coalesce(json_agg(c ORDER BY name), '[]') INTO changes FROM (
        SELECT name, n.version, o.version AS previous_version, coalesce(n.is_base, o.is_base) AS is_base,
               CASE WHEN o.version IS NULL THEN 'created' WHEN n.version IS NULL THEN 'deleted'
                    WHEN (n.version, n.source::jsonb) IS DISTINCT FROM (o.version, o.source::jsonb) THEN 'updated'
                    ELSE 'unchanged' END AS change,
               (SELECT document::text FROM task_versions WHERE _dry_run AND version = o.version AND version <> n.version) AS previous
        FROM json_populate_recordset(NULL::tasks, _tasks) n
        FULL JOIN (SELECT * FROM tasks WHERE tenant = _tenant AND (_prune OR name = ANY (saved))) o USING (name)) c;
    IF NOT _dry_run THEN
        PERFORM put_task(_tenant, task, _saved_by) FROM json_array_elements(_tasks) task;
        PERFORM delete_task(_tenant, name) FROM tasks WHERE _prune AND tenant = _tenant AND name <> ALL (saved);
        UPDATE tasks t SET base_version = present_base_version(t) WHERE tenant = _tenant AND name = ANY (saved);
    END IF;
    -- A save that leaves the revision as it is overwrites nothing: it may be a request that was sent again.
    IF EXISTS (SELECT FROM json_each_text(stale), newest_entry(_tenant, key) h WHERE revision_of(h) IS DISTINCT FROM value) THEN
        PERFORM refuse('stale_task');
    END IF;
    RETURN json_build_object('answer', (
        SELECT coalesce(jsonb_agg(change || coalesce((
            SELECT jsonb_build_object('revision', revision_of(h), 'hides_file', is_in_folder(name))
            FROM newest_entry(_tenant, change ->> 'name') h WHERE _base_revisions -> name IS NOT NULL), '{}') ORDER BY place), '[]')
        FROM jsonb_array_elements(changes::jsonb) WITH ORDINALITY c (change, place)));
END $$;

-- Deletes those of `_versions` that are in no task's history, and that no conversation or run of cases uses.
CREATE OR REPLACE FUNCTION delete_unused_versions(_versions text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    unused text;
BEGIN
    FOR unused IN
        SELECT version FROM task_versions v
        WHERE version = ANY (_versions) AND NOT EXISTS (SELECT FROM task_history WHERE version = v.version)
          AND NOT EXISTS (SELECT FROM conversations WHERE task_version = v.version)
          AND NOT EXISTS (SELECT FROM conversation_tasks WHERE task_version = v.version)
          AND NOT EXISTS (SELECT FROM case_runs WHERE task_version = v.version AND ended_at IS NULL)
        FOR UPDATE SKIP LOCKED
    LOOP
        -- Check again under the lock, since the version may have come into use just before.
        DELETE FROM task_versions
        WHERE version = unused AND NOT EXISTS (SELECT FROM task_history WHERE version = unused)
          AND NOT EXISTS (SELECT FROM conversations WHERE task_version = unused)
          AND NOT EXISTS (SELECT FROM conversation_tasks WHERE task_version = unused)
          AND NOT EXISTS (SELECT FROM case_runs WHERE task_version = unused AND ended_at IS NULL);
    END LOOP;
END $$;

-- Returns whether the tenant had such a task. Its history goes too, but for versions that conversations still run on.
CREATE OR REPLACE FUNCTION delete_task(_tenant text, _name text) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    versions text[];
BEGIN
    PERFORM lock_tasks(_tenant);
    versions := ARRAY(SELECT version FROM task_history WHERE tenant = _tenant AND name = _name);
    DELETE FROM tasks WHERE tenant = _tenant AND name = _name;
    IF NOT FOUND THEN
        RETURN 'false';
    END IF;
    PERFORM delete_unused_versions(versions);
    RETURN 'true';
END $$;

-- The task of a file that is now broken keeps its last good version. If the operator has not `_named` a folder,
-- `_tasks` are the bundled tasks, which neither remove nor replace the operator's tasks.
CREATE OR REPLACE FUNCTION save_folder_tasks(_tasks json, _broken_files jsonb, _named boolean) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('tasks', 0));
    DELETE FROM tasks WHERE tenant = '' AND NOT _broken_files ? file AND (_named OR bundled)
        AND name <> ALL (ARRAY(SELECT task ->> 'name' FROM json_array_elements(_tasks) task));
    PERFORM put_task('', task) FROM json_array_elements(_tasks) task
    WHERE _named OR NOT EXISTS (SELECT FROM tasks WHERE tenant = '' AND name = task ->> 'name' AND NOT bundled);
    RETURN NULL;
END $$;

-- Whether a tenant's own tasks may name the tool. The tenant `default` is the operator's.
CREATE OR REPLACE FUNCTION is_granted(_spec json, _tenant text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT _tenant = 'default' OR coalesce((_spec -> 'tenants')::jsonb ?| ARRAY[_tenant, '*'], false)
$$;

-- With `_all`, other tools are deleted, except MCP tools whose names have a prefix in `_unlisted`.
-- `_named` says that the process has a tasks folder set. Without one, it leaves the operator's own tools as they are.
CREATE OR REPLACE FUNCTION save_tools(_specs json, _all boolean, _unlisted json, _named boolean, _bundled boolean)
RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('tools', 0));
    DELETE FROM tools WHERE _all AND (_named OR NOT from_folder) AND NOT (
        spec ->> 'kind' = 'mcp' AND name ^@ ANY (ARRAY(SELECT json_array_elements_text(_unlisted))));
    INSERT INTO tools
    SELECT spec ->> 'name', spec, NOT _bundled AND spec ->> 'kind' NOT IN ('builtin', 'mcp') FROM json_array_elements(_specs) spec
    ON CONFLICT (name) DO UPDATE SET spec = excluded.spec, from_folder = excluded.from_folder
    WHERE _named OR NOT tools.from_folder;
    RETURN NULL;
END $$;
