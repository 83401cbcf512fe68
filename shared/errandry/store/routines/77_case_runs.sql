-- A run of a task's cases. It is the subject of a job of the kind 'cases', each of whose claims runs one case.

-- Locks the run's row. Returns as `lock_conversation` does; a run has no events.
CREATE OR REPLACE FUNCTION lock_case_run(_run uuid) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM case_runs WHERE id = _run FOR NO KEY UPDATE;
    RETURN CASE WHEN FOUND THEN 0 END;
END $$;

CREATE OR REPLACE FUNCTION case_run_view(r case_runs) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT to_jsonb(r) - 'tenant' - 'own_task' || jsonb_build_object(
        'total', count(*), 'passed', count(*) FILTER (WHERE passed), 'failed', count(*) FILTER (WHERE NOT passed))
    FROM case_results WHERE run_id = r.id
$$;

CREATE OR REPLACE FUNCTION case_result_view(r case_results) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_build_object(
        'name', r.name, 'case_id', r.case_id, 'case_revision', r.case_revision, 'passed', r.passed,
        'checks', coalesce(r.result -> 'checks', '[]'), 'reply', r.result -> 'reply', 'error', r.result -> 'error')
$$;

-- The last tenth of the tenant's budget is left to turns.
CREATE OR REPLACE FUNCTION has_spare_tokens(_tenant text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce(tokens_left(_tenant) > (SELECT tokens_per_day / 10 FROM tenants WHERE name = _tenant), true);
END $$;

-- Runs the task's saved cases, and those of `_folder_cases` whose names they do not have. `_names` narrows both.
-- `_version` is an unpublished text's, as for `store_version`, or else only its `version` is read. The newest 10 runs are kept.
CREATE OR REPLACE FUNCTION start_case_run(_tenant text, _task text, _version json, _own_task boolean, _folder_cases json,
                                          _names text[]) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    published boolean := _version -> 'document' IS NULL;
    run uuid;
BEGIN
    PERFORM lock_cases(_tenant);
    IF NOT has_spare_tokens(_tenant) THEN
        PERFORM refuse('no_tokens_for_cases', extract(epoch FROM (today() + 1)::timestamp AT TIME ZONE 'UTC' - now()));
    ELSIF EXISTS (SELECT FROM case_runs WHERE tenant = _tenant AND ended_at IS NULL AND task = _task) THEN
        PERFORM refuse('cases_running');
    ELSIF (SELECT count(*) FROM case_runs WHERE tenant = _tenant AND ended_at IS NULL) >= 10 THEN
        PERFORM refuse('too_many_case_runs');
    END IF;
    PERFORM store_version(_version) WHERE NOT published;
    PERFORM FROM task_versions WHERE version = _version ->> 'version' FOR KEY SHARE;
    IF NOT FOUND THEN
        PERFORM refuse('task_not_found');
    END IF;
    INSERT INTO case_runs (tenant, task, task_version, own_task, published)
    VALUES (_tenant, _task, _version ->> 'version', _own_task, published) RETURNING id INTO run;
    WITH saved AS (SELECT id, name FROM cases WHERE tenant = _tenant AND task = _task FOR KEY SHARE)
    INSERT INTO case_results (run_id, number, name, case_id, content)
    SELECT run, row_number() OVER (ORDER BY id DESC NULLS LAST, place), name, id, content FROM (
        SELECT name, id, NULL::json AS content, 0 AS place FROM saved
        UNION ALL SELECT content ->> 'id', NULL, content, place
        FROM json_array_elements(_folder_cases) WITH ORDINALITY f (content, place)
        WHERE content ->> 'id' NOT IN (SELECT name FROM saved)) listed
    WHERE _names IS NULL OR name = ANY (_names);
    IF NOT FOUND OR EXISTS (SELECT unnest(_names) EXCEPT SELECT name FROM case_results WHERE run_id = run) THEN
        PERFORM refuse('no_such_cases');
    END IF;
    DELETE FROM case_runs WHERE ended_at IS NOT NULL AND id IN (
        SELECT id FROM case_runs WHERE tenant = _tenant AND task = _task ORDER BY id DESC OFFSET 10);
    PERFORM add_job('cases', 'llm', _tenant, NULL, run, NULL);
    RETURN json_build_object('answer', run, 'wakeups', dispatch(_tenant));
END $$;

CREATE OR REPLACE FUNCTION end_case_run(_run uuid, _status text, _error jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE case_runs SET status = _status, error = _error, ended_at = now() WHERE id = _run AND ended_at IS NULL;
    DELETE FROM jobs WHERE subject = _run;
END $$;

CREATE OR REPLACE FUNCTION cancel_case_run(_tenant text, _run uuid) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM case_runs WHERE id = _run AND tenant = _tenant FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        PERFORM refuse('case_run_not_found');
    END IF;
    PERFORM end_case_run(_run, 'cancelled', NULL);
    RETURN json_build_object('answer', _run, 'wakeups', dispatch(_tenant));
END $$;

-- Answers with the claim and the next case. `members` are an assistant's tasks that are in service.
CREATE OR REPLACE FUNCTION claim_case(_run uuid, _lease_s double precision) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    won bigint := CASE WHEN lock_case_run(_run) IS NOT NULL THEN claim_job(_run, 'llm', _lease_s) END;
    r case_runs;
    next_case record;
BEGIN
    IF won IS NULL THEN
        RETURN NULL;
    END IF;
    SELECT * INTO r FROM case_runs WHERE id = _run;
    SELECT number, coalesce(c.content, e.content) AS content, revision INTO next_case
    FROM case_results e LEFT JOIN cases c ON c.id = case_id WHERE run_id = _run AND passed IS NULL ORDER BY number LIMIT 1;
    IF NOT FOUND THEN -- Those that were left have been deleted.
        PERFORM end_case_run(_run, 'completed', NULL);
        RETURN notify_waiting(ARRAY[r.tenant]);
    ELSIF NOT has_spare_tokens(r.tenant) THEN
        PERFORM end_case_run(_run, 'failed', jsonb_build_object('code', 'no_tokens_for_cases', 'detail',
            'The rest of today''s tokens (UTC) is kept for conversations. Run the cases tomorrow, or raise tokens_per_day.'));
        RETURN notify_waiting(ARRAY[r.tenant]);
    END IF;
    RETURN json_build_object('wakeups', dispatch(r.tenant), 'answer', json_build_object(
        'claim', won, 'tenant', r.tenant, 'task', r.task, 'version', r.task_version, 'own', r.own_task,
        'number', next_case.number, 'content', next_case.content, 'revision', next_case.revision,
        'members', ARRAY(
            SELECT to_json(s) FROM task_versions v, unnest(task_names) WITH ORDINALITY n (name, place),
                                   task_in_service(r.tenant, name) s
            WHERE v.version = r.task_version ORDER BY place)));
END $$;

CREATE OR REPLACE FUNCTION finish_case(_run uuid, _claim bigint, _number int, _revision int, _passed boolean, _result json)
RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    IF lock_claim(_run, 'llm', _claim) IS NULL THEN
        RETURN NULL;
    END IF;
    UPDATE case_results SET passed = _passed, result = _result, case_revision = _revision WHERE run_id = _run AND number = _number;
    IF EXISTS (SELECT FROM case_results WHERE run_id = _run AND passed IS NULL) THEN
        UPDATE case_runs SET error = NULL WHERE id = _run AND error IS NOT NULL;
        PERFORM finish_job(_run, true);
    ELSE
        PERFORM end_case_run(_run, 'completed', NULL);
    END IF;
    RETURN notify_waiting(ARRAY[(SELECT tenant FROM case_runs WHERE id = _run)]);
END $$;

-- Ends a claim that has failed for a reason that is not its case's. With no `_retry_after_s`, another try cannot help.
CREATE OR REPLACE FUNCTION retry_case_run(_run uuid, _error jsonb, _retry_after_s double precision) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF (CASE WHEN _retry_after_s IS NOT NULL THEN retry_job(_run, least(_retry_after_s, 120)) END) THEN
        UPDATE case_runs SET error = _error WHERE id = _run;
    ELSE
        PERFORM end_case_run(_run, 'failed', _error);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION fail_case(_run uuid, _claim bigint, _error jsonb, _retry_after_s double precision) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    IF lock_claim(_run, 'llm', _claim) IS NULL THEN
        RETURN NULL;
    END IF;
    PERFORM retry_case_run(_run, _error, _retry_after_s);
    RETURN (SELECT json_build_object('answer', ended_at IS NOT NULL, 'wakeups', dispatch(tenant)) FROM case_runs WHERE id = _run);
END $$;
