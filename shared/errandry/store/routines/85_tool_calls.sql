-- An approved call: from its claim to its result.

CREATE OR REPLACE FUNCTION conclude_call(a approvals, _status text, _result text, _sources jsonb DEFAULT '[]',
                                         _by text DEFAULT NULL) RETURNS approvals LANGUAGE plpgsql AS $$
BEGIN
    UPDATE approvals SET status = _status, result = _result, sources = _sources, settled_by = _by
    WHERE id = a.id AND status IN ('approved', 'running') RETURNING * INTO STRICT a;
    PERFORM report_call(a, _result);
    PERFORM emit(a.conversation_id, a.next_turn_id, 'tool.finished',
                 jsonb_build_object('approval_id', a.id, 'status', _status, 'result', _result, 'sources', _sources));
    DELETE FROM jobs WHERE subject = a.id;
    PERFORM advance(a.conversation_id);
    RETURN a;
END $$;

-- Ends one try of a call. Only an idempotent tool is retried, and only after an `unknown` result. A retry that fails is
-- `unknown` too, since the earlier try may have run.
CREATE OR REPLACE FUNCTION end_try(a approvals, _status text, _result text, _sources jsonb DEFAULT '[]') RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    IF _status = 'failed' AND a.tries > 1 THEN
        _status := 'unknown';
    END IF;
    IF _status = 'unknown' AND (a.spec ->> 'idempotent')::boolean AND run_by(a) = 'worker' AND a.tries < 3 THEN
        PERFORM release_job(a.id, 'tools', a.tries - 1);
        RETURN 'running';
    END IF;
    PERFORM conclude_call(a, _status, _result, _sources);
    RETURN _status;
END $$;

-- What a worker is told of a call that has failed unsent, or that the caller runs.
CREATE OR REPLACE FUNCTION unclaimed_call(a approvals, _code text) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_build_object('claim', NULL, 'error', _code, 'tenant', a.tenant, 'task', coalesce(a.task, task),
                             'conversation_id', id, 'turn_id', a.next_turn_id, 'tool', a.tool)
    FROM conversations WHERE id = a.conversation_id
$$;

-- Claims an approved call and returns it, or null if there is no such job to claim. A worker whose `_copy` of the tools
-- is behind takes only the calls of tools that it has as they are now, by their `_fingerprints`.
CREATE OR REPLACE FUNCTION claim_call(_approval uuid, _lease_s double precision, _copy uuid, _fingerprints text[])
RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_conversation((SELECT conversation_id FROM jobs WHERE subject = _approval));
    won bigint;
    a approvals;
BEGIN
    IF (SELECT spec ->> 'fingerprint' <> ALL (_fingerprints) FROM approvals WHERE id = _approval) AND is_behind(_copy, now()) THEN
        RETURN NULL;
    END IF;
    won := CASE WHEN since IS NOT NULL THEN claim_job(_approval, 'tools', _lease_s) END;
    IF won IS NULL THEN
        RETURN NULL;
    END IF;
    SELECT * INTO a FROM approvals WHERE id = _approval;
    IF NOT EXISTS (SELECT FROM tools, conversations c
                   WHERE name = a.tool AND spec ->> 'fingerprint' = a.spec ->> 'fingerprint'
                     AND c.id = a.conversation_id AND (NOT is_own_task(c, a.task) OR is_granted(spec, c.tenant))) THEN
        PERFORM conclude_call(a, CASE a.tries WHEN 0 THEN 'failed' ELSE 'unknown' END,
                              'The tool was changed or removed after this call was proposed, so it was not run.');
        RETURN effects(a.tenant, a.conversation_id, since, unclaimed_call(a, 'tool_changed'));
    END IF;
    UPDATE approvals SET status = 'running', tries = tries + 1 WHERE id = _approval RETURNING * INTO a;
    IF a.tries = 1 THEN
        PERFORM emit(a.conversation_id, a.next_turn_id, 'tool.started', jsonb_build_object(
            'approval_id', a.id, 'tool', a.tool, 'arguments', a.arguments || a.bound, 'run_by', run_by(a)));
    END IF;
    IF run_by(a) = 'caller' THEN
        -- The caller's claim needs no heartbeat: it expires at the tool's deadline.
        UPDATE jobs SET role = 'caller', due_at = clock_timestamp() + make_interval(secs => (a.spec ->> 'timeout_s')::double precision)
        WHERE subject = _approval;
        RETURN effects(a.tenant, a.conversation_id, since, unclaimed_call(a, NULL));
    END IF;
    RETURN effects(a.tenant, a.conversation_id, since, (
        SELECT json_build_object(
            'claim', won, 'tool', a.tool, 'fingerprint', a.spec -> 'fingerprint', 'arguments', a.arguments || a.bound,
            'tenant', a.tenant, 'task', coalesce(a.task, task), 'conversation_id', id, 'turn_id', a.next_turn_id, 'user', user_profile,
            'metadata', metadata, 'trace', (SELECT trace FROM turns WHERE id = a.turn_id))
        FROM conversations WHERE id = a.conversation_id));
END $$;

CREATE OR REPLACE FUNCTION finish_call(_approval uuid, _claim bigint, _status text, _result text, _sources jsonb)
RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_claim(_approval, 'tools', _claim);
    a approvals;
BEGIN
    IF since IS NULL THEN
        RETURN NULL;
    END IF;
    SELECT * INTO a FROM approvals WHERE id = _approval;
    _status := end_try(a, _status, _result, _sources);
    RETURN effects(a.tenant, a.conversation_id, since, to_json(_status));
END $$;

-- Stores a result posted through the API, for a call that the caller ran or whose status was `unknown`.
CREATE OR REPLACE FUNCTION post_result(_tenant text, _approval uuid, _status text, _result text, _by text) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_own_conversation(_tenant, (SELECT conversation_id FROM approvals WHERE id = _approval), 'approval_not_found');
    a approvals;
BEGIN
    SELECT * INTO a FROM approvals WHERE id = _approval;
    IF run_by(a) = 'caller' AND a.status IN ('approved', 'running') THEN
        a := conclude_call(a, _status, _result, '[]', _by);
    ELSIF a.status = 'unknown' THEN
        UPDATE approvals SET status = _status, result = _result, settled_by = _by WHERE id = _approval RETURNING * INTO a;
        PERFORM report_call(a, _result);
        PERFORM emit(a.conversation_id, a.next_turn_id, 'tool.settled',
                     jsonb_build_object('approval_id', a.id, 'status', _status, 'result', _result));
    ELSIF a.settled_by IS NULL OR a.status <> _status OR a.result <> _result THEN
        PERFORM refuse('result_not_expected');
    END IF;
    RETURN effects(_tenant, a.conversation_id, since, approval_view(a));
END $$;
