-- Tasks and tools. A `_task` is {name, version, document, tool_names, history_exchanges, file, bundled}.

CREATE OR REPLACE FUNCTION save_task(_tenant text, _task json, _replace boolean) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    -- The update changes nothing, but locks a version that exists, so that it is not deleted as unused meanwhile.
    INSERT INTO task_versions SELECT * FROM json_populate_record(NULL::task_versions, _task)
    ON CONFLICT (version) DO UPDATE SET tool_names = excluded.tool_names WHERE false;
    INSERT INTO tasks
    VALUES (_tenant, _task ->> 'name', _task ->> 'version', _task ->> 'file', coalesce((_task ->> 'bundled')::boolean, false))
    ON CONFLICT (tenant, name) DO UPDATE SET version = excluded.version, file = excluded.file, bundled = excluded.bundled
    WHERE _replace;
    IF NOT FOUND THEN
        PERFORM refuse('task_exists');
    END IF;
    RETURN json_build_object('answer', _task -> 'version');
END $$;

-- Deletes those of `_versions` that no task and no conversation uses.
CREATE OR REPLACE FUNCTION delete_unused_versions(_versions text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    unused text;
BEGIN
    FOR unused IN
        SELECT version FROM task_versions v
        WHERE version = ANY (_versions) AND NOT EXISTS (SELECT FROM tasks WHERE version = v.version)
          AND NOT EXISTS (SELECT FROM conversations WHERE task_version = v.version)
        FOR UPDATE SKIP LOCKED
    LOOP
        -- Check again under the lock, since the version may have come into use just before.
        DELETE FROM task_versions
        WHERE version = unused AND NOT EXISTS (SELECT FROM tasks WHERE version = unused)
          AND NOT EXISTS (SELECT FROM conversations WHERE task_version = unused);
    END LOOP;
END $$;

-- Returns whether the tenant had such a task. Its earlier versions go too, unless a conversation still runs on one.
CREATE OR REPLACE FUNCTION delete_task(_tenant text, _name text) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM tasks WHERE tenant = _tenant AND name = _name;
    IF NOT FOUND THEN
        RETURN 'false';
    END IF;
    PERFORM delete_unused_versions(ARRAY(SELECT version FROM task_versions EXCEPT SELECT version FROM tasks));
    RETURN 'true';
END $$;

-- The task of a file that is now broken keeps its last good version. If the operator has not `_named` a folder,
-- `_tasks` are the bundled tasks, which neither remove nor replace the operator's tasks.
CREATE OR REPLACE FUNCTION save_folder_tasks(_tasks json, _broken_files jsonb, _named boolean) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('tasks', 0));
    DELETE FROM tasks WHERE tenant = '' AND NOT _broken_files ? file AND (_named OR bundled);
    PERFORM save_task('', task, true) FROM json_array_elements(_tasks) task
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
