-- Consent: from a proposal to its decision. Callers hold the conversation.

CREATE OR REPLACE FUNCTION call_of(a approvals) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN a.id IS NOT NULL THEN jsonb_build_object('id', a.id, 'name', a.tool, 'arguments', a.arguments) END
$$;

CREATE OR REPLACE FUNCTION propose(t turns, _tool json, _arguments jsonb, _explanation text) RETURNS approvals
LANGUAGE plpgsql AS $$
DECLARE
    a approvals;
BEGIN
    INSERT INTO approvals (conversation_id, tenant, turn_id, exchange, step, tool, spec, proposed_arguments, arguments,
                           explanation, expires_at)
    VALUES (t.conversation_id, t.tenant, t.id, t.exchange, t.step, _tool ->> 'name', _tool, _arguments, _arguments,
            _explanation, clock_timestamp() + make_interval(secs => (_tool ->> 'approval_ttl_s')::double precision))
    RETURNING * INTO a;
    PERFORM emit(a.conversation_id, t.id, 'approval.requested', jsonb_build_object(
        'approval_id', a.id, 'tool', a.tool, 'arguments', a.arguments, 'explanation', a.explanation,
        'expires_at', a.expires_at));
    RETURN a;
END $$;

-- Tells the model, through the history, what became of its call.
CREATE OR REPLACE FUNCTION report_call(a approvals, _text text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO messages (conversation_id, exchange, place, role, text, turn_id, call, status)
    VALUES (a.conversation_id, a.exchange, 2 * a.step + 2, 'tool', _text, coalesce(a.next_turn_id, a.turn_id),
            call_of(a), a.status)
    ON CONFLICT (conversation_id, exchange, place) DO UPDATE SET text = excluded.text, status = excluded.status;
    PERFORM tally('approvals', a.status);
END $$;

-- The only way out of `pending`. A decision, which has a `_by`, also creates the follow-up turn.
CREATE OR REPLACE FUNCTION resolve(a approvals, _status text, _by text DEFAULT NULL, _reason text DEFAULT NULL)
RETURNS approvals LANGUAGE plpgsql AS $$
DECLARE
    follow_up uuid;
BEGIN
    IF _by IS NOT NULL THEN
        follow_up := add_turn(a.tenant, a.conversation_id, a.exchange, a.step + 1,
                              (SELECT trace FROM turns WHERE id = a.turn_id));
    END IF;
    UPDATE approvals SET status = _status, arguments = a.arguments, decided_by = _by, reason = _reason,
                         decided_at = CASE WHEN _by IS NOT NULL THEN clock_timestamp() END, next_turn_id = follow_up
    WHERE id = a.id AND status = 'pending' RETURNING * INTO STRICT a;
    PERFORM emit(a.conversation_id, a.turn_id, 'approval.resolved',
                 jsonb_build_object('approval_id', a.id, 'status', _status, 'next_turn_id', follow_up));
    IF _status = 'approved' THEN
        INSERT INTO jobs (conversation_id, tenant, role, subject) VALUES (a.conversation_id, a.tenant, 'tools', a.id);
    ELSE
        PERFORM report_call(a, coalesce(_reason, ''));
    END IF;
    RETURN a;
END $$;

-- A proposal waits for nobody if consent already stands, or if the user has gone on to another message.
CREATE OR REPLACE FUNCTION resolve_at_once(a approvals) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT (a.spec ->> 'needs_consent')::boolean THEN
        PERFORM resolve(a, 'approved', 'operator', 'The operator has marked this tool as needing no consent.');
    ELSIF EXISTS (SELECT FROM turns WHERE conversation_id = a.conversation_id AND ended_at IS NULL) THEN
        PERFORM resolve(a, 'superseded');
    ELSE
        PERFORM resolve(a, 'approved', trusted_tools #>> ARRAY[a.tool, 'by'], 'Approved earlier for this conversation.')
        FROM conversations
        WHERE id = a.conversation_id AND trusted_tools #>> ARRAY[a.tool, 'fingerprint'] = a.spec ->> 'fingerprint';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION drop_pending_approval(_conversation uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM resolve(a, CASE WHEN expires_at <= clock_timestamp() THEN 'expired' ELSE 'superseded' END)
    FROM approvals a WHERE conversation_id = _conversation AND status = 'pending';
END $$;

CREATE OR REPLACE FUNCTION expire_approval(_approval uuid) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := hold((SELECT conversation_id FROM approvals WHERE id = _approval));
    a approvals;
BEGIN
    SELECT * INTO a FROM approvals WHERE id = _approval AND status = 'pending' AND expires_at <= clock_timestamp();
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    PERFORM resolve(a, 'expired');
    RETURN effects(a.tenant, a.conversation_id, since, 'true');
END $$;

CREATE OR REPLACE FUNCTION decide_approval(_tenant text, _approval uuid, _approve boolean, _arguments jsonb,
                                           _reason text, _by text, _remember boolean) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    since int := hold_own(_tenant, (SELECT conversation_id FROM approvals WHERE id = _approval), 'approval_not_found');
    a approvals;
BEGIN
    SELECT * INTO a FROM approvals WHERE id = _approval;
    _arguments := coalesce(CASE WHEN _approve THEN _arguments END, a.proposed_arguments);
    IF a.status = 'expired' OR (a.status = 'pending' AND a.expires_at <= clock_timestamp()) THEN
        PERFORM refuse('approval_expired');
    ELSIF a.status = 'superseded' THEN
        PERFORM refuse('approval_superseded');
    ELSIF a.status <> 'pending' THEN
        IF _approve = (a.status = 'denied') OR _arguments <> a.arguments THEN
            PERFORM refuse('already_decided');
        END IF;
        RETURN json_build_object('conversation_id', a.conversation_id, 'answer', approval_view(a));
    END IF;
    a.arguments := _arguments;
    a := resolve(a, CASE WHEN _approve THEN 'approved' ELSE 'denied' END, _by, _reason);
    -- The model reads back the call that runs, not the one that was edited away.
    UPDATE messages SET call = call_of(a)
    WHERE conversation_id = a.conversation_id AND exchange = a.exchange AND place = 2 * a.step + 1
      AND a.arguments <> a.proposed_arguments;
    UPDATE conversations SET updated_at = now(), trusted_tools = trusted_tools || CASE WHEN _approve AND _remember
        THEN jsonb_build_object(a.tool, jsonb_build_object('fingerprint', a.spec -> 'fingerprint', 'by', _by))
        ELSE '{}' END
    WHERE id = a.conversation_id;
    PERFORM advance(a.conversation_id);
    RETURN effects(_tenant, a.conversation_id, since, approval_view(a));
END $$;
