-- Consent: from a proposal to its decision. Callers have locked the conversation's row.

-- Returns the call as stored in the history. The model reads the history, so bound arguments are left out.
CREATE OR REPLACE FUNCTION call_of(a approvals) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN a.id IS NOT NULL THEN
        jsonb_build_object('id', a.id, 'name', a.tool, 'arguments', a.arguments, 'approver', approver(a))
        || CASE WHEN a.arguments <> a.proposed_arguments
                THEN jsonb_build_object('proposed_arguments', a.proposed_arguments) ELSE '{}' END END
$$;

-- `_bind` maps arguments to their sources. An argument whose source has no value is left out.
CREATE OR REPLACE FUNCTION bound_arguments(_conversation uuid, _bind json) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT coalesce(jsonb_object_agg(argument, value), '{}')
        FROM conversations c, json_each_text(_bind) bind (argument, source), LATERAL (SELECT CASE source
            WHEN 'user.id' THEN to_jsonb(c.user_id)
            WHEN 'external_id' THEN to_jsonb(c.external_id)
            WHEN 'conversation_id' THEN to_jsonb(c.id)
            ELSE c.metadata -> substring(source FROM '^metadata[.](.*)') END AS value) looked_up
        WHERE c.id = _conversation AND value NOT IN ('null', '""'));
END $$;

-- The source of a bound argument that has no value, if there is one.
CREATE OR REPLACE FUNCTION unset_source(a approvals) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT min(value) FROM json_each_text(a.spec -> 'bind') WHERE NOT a.bound ? key
$$;

-- A tool's key in `trusted_tools`. In an assistant's conversation, consent is remembered for one `_task`.
CREATE OR REPLACE FUNCTION consent_key(_task text, _tool text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(_task || '/', '') || _tool
$$;

-- The consent that was remembered for this call's tool, or null.
CREATE OR REPLACE FUNCTION remembered_consent(a approvals) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT trusted_tools -> consent_key(a.task, a.tool) FROM conversations
    WHERE id = a.conversation_id AND trusted_tools #>> ARRAY[consent_key(a.task, a.tool), 'fingerprint'] = a.spec ->> 'fingerprint'
$$;

-- The status that a new proposal gets with no decision. It is superseded if its user has already written again.
CREATE OR REPLACE FUNCTION status_at_once(a approvals) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN unset_source(a) IS NOT NULL THEN 'failed'
        WHEN approver(a) = 'operator' THEN 'approved'
        WHEN approver(a) = 'user' AND NOT a.background AND EXISTS (
            SELECT FROM turns WHERE conversation_id = a.conversation_id AND ended_at IS NULL AND by_user AND id <> a.turn_id)
        THEN 'superseded'
        WHEN remembered_consent(a) IS NOT NULL THEN 'approved'
        ELSE 'pending' END
$$;

-- A turn that calls no model proposes what an earlier one prepared, such as the second of two native calls. So the
-- approval's model is that of the latest turn that called one.
CREATE OR REPLACE FUNCTION propose(t turns, _tool json, _arguments jsonb, _explanation text) RETURNS approvals
LANGUAGE plpgsql AS $$
DECLARE
    a approvals;
BEGIN
    INSERT INTO approvals (conversation_id, tenant, turn_id, exchange, step, tool, spec, proposed_arguments, arguments,
                           bound, explanation, expires_at, proposed_by, node, user_id, reported_model, background, task)
    SELECT c.id, t.tenant, t.id, t.exchange, t.step, _tool ->> 'name', _tool, _arguments, _arguments,
           bound_arguments(c.id, _tool -> 'bind'), _explanation,
           clock_timestamp() + make_interval(secs => (_tool ->> 'approval_ttl_s')::double precision),
           CASE WHEN c.state ->> 'at' IS NULL THEN 'model' ELSE 'tree' END, c.state ->> 'at', c.user_id,
           (SELECT reported_model FROM turns
            WHERE conversation_id = c.id AND (exchange, step) <= (t.exchange, t.step) AND input_tokens IS NOT NULL
              AND status <> 'cancelled'
            ORDER BY exchange DESC, step DESC LIMIT 1),
           coalesce((_tool ->> 'background')::boolean, false), c.current_task
    FROM conversations c WHERE c.id = t.conversation_id
    RETURNING * INTO a;
    PERFORM emit(a.conversation_id, t.id, 'approval.requested', access_view(a) || jsonb_build_object(
        'approval_id', a.id, 'tool', a.tool, 'arguments', a.arguments || a.bound, 'explanation', a.explanation,
        'expires_at', a.expires_at, 'background', a.background, 'status', status_at_once(a)));
    RETURN a;
END $$;

-- Lets the conversation go on past an open call, whose result in the history is `waiting`.
CREATE OR REPLACE FUNCTION detach_call(a approvals) RETURNS approvals LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO messages (conversation_id, exchange, place, role, text, turn_id, call, status, task)
    VALUES (a.conversation_id, a.exchange, 2 * a.step + 2, 'tool', '', a.turn_id, call_of(a), 'waiting', a.task);
    UPDATE approvals SET detached = true WHERE id = a.id RETURNING * INTO a;
    RETURN a;
END $$;

-- Writes the call's status and result into the history, where the model reads them. The outcome of a detached call
-- begins a new exchange, in which its follow-up turn takes its place.
CREATE OR REPLACE FUNCTION report_call(a approvals, _text text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF a.detached AND a.outcome_exchange IS NULL THEN
        UPDATE approvals SET outcome_exchange = last_exchange(a.conversation_id) + 1 WHERE id = a.id RETURNING * INTO a;
        UPDATE turns SET exchange = a.outcome_exchange WHERE id = a.next_turn_id;
    END IF;
    INSERT INTO messages (conversation_id, exchange, place, role, text, turn_id, call, status, task)
    VALUES (a.conversation_id, coalesce(a.outcome_exchange, a.exchange), CASE WHEN a.detached THEN 0 ELSE 2 * a.step + 2 END,
            'tool', _text, coalesce(a.next_turn_id, a.turn_id), call_of(a), a.status, a.task)
    ON CONFLICT (conversation_id, exchange, place) DO UPDATE SET text = excluded.text, status = excluded.status;
    PERFORM add_count('approvals', a.status);
END $$;

-- Queues the turn that will tell a call's outcome.
CREATE OR REPLACE FUNCTION add_follow_up(a approvals) RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
    t turns;
BEGIN
    SELECT * INTO t FROM turns WHERE id = a.turn_id;
    SELECT CASE WHEN NOT a.detached THEN a.exchange END, CASE WHEN a.detached THEN 0 ELSE a.step + 1 END,
           t.calls + 1, false, NULL, NULL
    INTO t.exchange, t.step, t.calls, t.by_user, t.retry_of, t.not_before;
    RETURN add_turn(t);
END $$;

-- Resolves a pending approval; no other routine does. A decision has `_by` (the name given) and `_credential`, which
-- is {credential, key_id, key_name, remembered_from}. A turn follows, unless a foreground call has expired or was superseded.
-- The caller calls `advance` afterwards.
CREATE OR REPLACE FUNCTION resolve(a approvals, _status text, _by text DEFAULT NULL, _credential jsonb DEFAULT NULL,
                                   _reason text DEFAULT NULL) RETURNS approvals LANGUAGE plpgsql AS $$
DECLARE
    follow_up uuid;
BEGIN
    IF a.background OR _status NOT IN ('expired', 'superseded') THEN
        follow_up := add_follow_up(a);
    END IF;
    UPDATE approvals SET status = _status, arguments = a.arguments, result = a.result, decided_by = _by,
                         credential = CASE _status WHEN 'expired' THEN 'expiry' ELSE _credential ->> 'credential' END,
                         key_id = (_credential ->> 'key_id')::uuid, key_name = _credential ->> 'key_name',
                         remembered_from = (_credential ->> 'remembered_from')::uuid, remember = a.remember,
                         reason = _reason, next_turn_id = follow_up,
                         decided_at = CASE WHEN _by IS NOT NULL THEN clock_timestamp() END
    WHERE id = a.id AND status = 'pending' RETURNING * INTO STRICT a;
    PERFORM emit(a.conversation_id, a.turn_id, 'approval.resolved',
                 jsonb_build_object('approval_id', a.id, 'status', _status, 'next_turn_id', follow_up));
    IF _status <> 'approved' THEN
        PERFORM report_call(a, coalesce(a.result, _reason, ''));
    ELSIF a.background THEN
        PERFORM add_call_job(a);
    END IF;
    RETURN a;
END $$;

-- Gives a new proposal its `status_at_once`.
CREATE OR REPLACE FUNCTION resolve_at_once(a approvals) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    new_status text := status_at_once(a);
BEGIN
    IF a.background THEN
        a := detach_call(a);
    END IF;
    IF new_status = 'failed' THEN
        a.result := 'Not run. The tool needs the conversation''s ' || unset_source(a) || ', which the backend has not set.';
        a := resolve(a, 'failed');
        PERFORM emit(a.conversation_id, a.next_turn_id, 'tool.finished',
                     jsonb_build_object('approval_id', a.id, 'status', a.status, 'result', a.result, 'sources', a.sources));
    ELSIF new_status = 'superseded' THEN
        PERFORM resolve(a, 'superseded');
    ELSIF approver(a) = 'operator' THEN
        PERFORM resolve(a, 'approved', 'operator', '{"credential": "settings"}',
                        'The operator has marked this tool as needing no consent.');
    ELSIF new_status = 'approved' THEN
        PERFORM resolve(a, 'approved', consent ->> 'by', consent || '{"credential": "remembered"}',
                        'Approved earlier for this conversation.')
        FROM remembered_consent(a) consent;
    END IF;
END $$;

-- A new turn supersedes an approval that waits for the user, but not one that waits for staff or in the background.
CREATE OR REPLACE FUNCTION drop_pending_approval(_conversation uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM resolve(a, CASE WHEN expires_at <= clock_timestamp() THEN 'expired' ELSE 'superseded' END)
    FROM approvals a
    WHERE conversation_id = _conversation AND status = 'pending' AND NOT background
      AND (approver(a) = 'user' OR expires_at <= clock_timestamp());
END $$;

CREATE OR REPLACE FUNCTION expire_approval(_approval uuid) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_conversation((SELECT conversation_id FROM approvals WHERE id = _approval));
    a approvals;
BEGIN
    SELECT * INTO a FROM approvals WHERE id = _approval AND status = 'pending' AND expires_at <= clock_timestamp();
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    PERFORM resolve(a, 'expired');
    PERFORM advance(a.conversation_id);
    RETURN effects(a.tenant, a.conversation_id, since, 'true');
END $$;

-- Records a decision that agrees with the one that counts, and changes nothing else. One that is already on record,
-- whatever its reason, is a retry.
CREATE OR REPLACE FUNCTION record_repeat(a approvals, _decider jsonb, _reason text) RETURNS approvals
LANGUAGE plpgsql AS $$
BEGIN
    IF approval_view(a)::jsonb @> _decider OR a.repeats @> jsonb_build_array(_decider) THEN
        RETURN a;
    ELSIF jsonb_array_length(a.repeats) >= 20 THEN
        PERFORM refuse('too_many_decisions');
    END IF;
    UPDATE approvals
    SET repeats = repeats || (_decider || jsonb_build_object('reason', _reason, 'decided_at', clock_timestamp()))
    WHERE id = a.id RETURNING * INTO a;
    RETURN a;
END $$;

-- `_arguments` holds no bound argument. `_credential` is {credential, key_id, key_name}.
CREATE OR REPLACE FUNCTION decide_approval(_tenant text, _approval uuid, _approve boolean, _arguments jsonb,
                                           _reason text, _by text, _credential jsonb, _remember boolean) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_own_conversation(_tenant, (SELECT conversation_id FROM approvals WHERE id = _approval), 'approval_not_found');
    a approvals;
BEGIN
    SELECT * INTO a FROM approvals WHERE id = _approval;
    _arguments := coalesce(CASE WHEN _approve THEN _arguments END, a.proposed_arguments);
    _remember := _approve AND _remember;
    IF a.status = 'expired' OR (a.status = 'pending' AND a.expires_at <= clock_timestamp()) THEN
        PERFORM refuse('approval_expired');
    ELSIF a.status = 'superseded' THEN
        PERFORM refuse('approval_superseded');
    ELSIF a.status <> 'pending' THEN
        IF a.decided_by IS NULL OR _approve = (a.status = 'denied') OR _arguments <> a.arguments THEN
            PERFORM refuse('already_decided');
        END IF;
        a := record_repeat(a, _credential || jsonb_build_object('decided_by', _by, 'remember', _remember), _reason);
        RETURN json_build_object('conversation_id', a.conversation_id, 'answer', approval_view(a));
    END IF;
    a.arguments := _arguments;
    a.remember := _remember;
    a := resolve(a, CASE WHEN _approve THEN 'approved' ELSE 'denied' END, _by, _credential, _reason);
    -- Put the edited call in the history, so that the model sees the arguments that are run.
    UPDATE messages SET call = call_of(a)
    WHERE conversation_id = a.conversation_id AND exchange = a.exchange AND place IN (2 * a.step + 1, 2 * a.step + 2)
      AND a.arguments <> a.proposed_arguments;
    UPDATE conversations SET updated_at = now(), trusted_tools = trusted_tools || CASE WHEN _remember
        THEN jsonb_build_object(consent_key(a.task, a.tool), _credential || jsonb_build_object(
            'fingerprint', a.spec -> 'fingerprint', 'by', _by, 'remembered_from', a.id))
        ELSE '{}' END
    WHERE id = a.conversation_id;
    IF NOT a.background THEN -- The call, or its follow-up, goes ahead of a turn that has not started.
        DELETE FROM jobs USING turns t
        WHERE jobs.conversation_id = a.conversation_id AND exclusive AND t.id = jobs.subject AND t.status = 'queued';
    END IF;
    PERFORM advance(a.conversation_id);
    RETURN effects(_tenant, a.conversation_id, since, approval_view(a));
END $$;
