-- Tasks and tools. A `_task` is {name, version, document, tool_names, history_exchanges, file}.

CREATE OR REPLACE FUNCTION save_task(_tenant text, _task json, _replace boolean) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO task_versions SELECT * FROM json_populate_record(NULL::task_versions, _task) ON CONFLICT DO NOTHING;
    INSERT INTO tasks VALUES (_tenant, _task ->> 'name', _task ->> 'version', _task ->> 'file')
    ON CONFLICT (tenant, name) DO UPDATE SET version = excluded.version, file = excluded.file WHERE _replace;
    IF NOT FOUND THEN
        PERFORM refuse('task_exists');
    END IF;
    RETURN json_build_object('answer', _task -> 'version');
END $$;

-- The task of a file that is now broken keeps its last good version.
CREATE OR REPLACE FUNCTION save_folder_tasks(_tasks json, _broken_files jsonb) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('tasks', 0));
    DELETE FROM tasks WHERE tenant = '' AND NOT _broken_files ? file;
    PERFORM save_task('', task, true) FROM json_array_elements(_tasks) task;
    RETURN NULL;
END $$;

-- `_all` says that these are all the tools there are, but for the MCP tools whose names begin as one of `_unlisted`.
CREATE OR REPLACE FUNCTION save_tools(_specs json, _all boolean, _unlisted json) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('tools', 0));
    DELETE FROM tools WHERE _all AND NOT (
        spec ->> 'kind' = 'mcp' AND name ^@ ANY (ARRAY(SELECT json_array_elements_text(_unlisted))));
    INSERT INTO tools SELECT spec ->> 'name', spec FROM json_array_elements(_specs) spec
    ON CONFLICT (name) DO UPDATE SET spec = excluded.spec;
    RETURN NULL;
END $$;
