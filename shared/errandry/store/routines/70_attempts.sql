-- A turn as the workers see it. Each routine returns null, and changes nothing, unless its claim is in force.

-- The task's tools that exist now, or null once the exchange has used up its calls.
CREATE OR REPLACE FUNCTION offered_tools(t turns, _names text[], _calls int) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF cardinality(_names) = 0 THEN
        RETURN '[]';
    ELSIF (SELECT count(*) FROM approvals WHERE conversation_id = t.conversation_id AND exchange = t.exchange) >= _calls THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT coalesce(json_agg(spec ORDER BY array_position(_names, name)), '[]') FROM tools WHERE name = ANY (_names));
END $$;

CREATE OR REPLACE FUNCTION claim_turn(_turn uuid, _lease_s double precision, _tool_calls int) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    since int := hold((SELECT conversation_id FROM jobs WHERE subject = _turn));
    won bigint;
    t turns;
BEGIN
    won := CASE WHEN since IS NOT NULL THEN claim_job(_turn, 'llm', _lease_s) END;
    IF won IS NULL THEN
        RETURN NULL;
    END IF;
    SELECT * INTO t FROM turns WHERE id = _turn;
    IF t.status = 'queued' THEN
        UPDATE turns SET status = 'running', attempt = 1, started_at = clock_timestamp(),
                         stream = emit(conversation_id, id, 'turn.started', '{"attempt": 1}')
        WHERE id = _turn RETURNING * INTO t;
        PERFORM tally('backlog', t.tenant, -1);
    END IF;
    RETURN effects(t.tenant, t.conversation_id, since, (
        SELECT json_build_object(
            'turn_id', t.id, 'conversation_id', c.id, 'tenant', t.tenant, 'claim', won, 'attempt', t.attempt,
            'stream', t.stream, 'notes', t.notes, 'trace', t.trace,
            'age_s', extract(epoch FROM clock_timestamp() - t.started_at),
            'task_version', c.task_version, 'user', c.user_profile, 'inputs', c.inputs, 'language', c.language,
            'state', c.state, 'tools', offered_tools(t, v.tool_names, _tool_calls),
            'draft', (SELECT json_build_object('version', d.version, 'title', d.title, 'text', d.text)
                      FROM current_draft(c.id) d WHERE d.version IS NOT NULL),
            'history', (SELECT json_agg(m) FROM (
                SELECT role, text, exchange, action, transcribed, call, status, draft_version FROM messages
                WHERE conversation_id = c.id AND exchange BETWEEN t.exchange - v.history_exchanges AND t.exchange
                ORDER BY exchange, place) m))
        FROM conversations c JOIN task_versions v ON v.version = c.task_version WHERE c.id = t.conversation_id));
END $$;

-- `_number` counts the claim's checkpoints, so that one sent twice is stored once. A null state keeps the old one.
CREATE OR REPLACE FUNCTION checkpoint_turn(_turn uuid, _claim bigint, _number int, _state json, _events jsonb)
RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := hold_claim(_turn, 'llm', _claim);
    job jobs;
    event jsonb;
BEGIN
    IF since IS NULL THEN
        RETURN NULL;
    END IF;
    UPDATE jobs SET checkpoints = _number WHERE subject = _turn AND checkpoints < _number RETURNING * INTO job;
    IF NOT FOUND THEN
        RETURN '{"answer": true}';
    END IF;
    UPDATE conversations SET state = _state WHERE id = job.conversation_id AND _state IS NOT NULL;
    FOR event IN SELECT jsonb_array_elements(_events) LOOP
        PERFORM emit(job.conversation_id, _turn, event ->> 'type', event);
    END LOOP;
    RETURN effects(job.tenant, job.conversation_id, since, 'true');
END $$;

-- What an llm worker did under one claim.
CREATE OR REPLACE FUNCTION record_attempt(
    _turn uuid, _claim bigint, _model text, _calls text, _call_count int, _input_tokens bigint, _output_tokens bigint,
    _first_token_ago_s double precision, _reply text, _finish text, _state json, _error jsonb
) RETURNS turns LANGUAGE plpgsql AS $$
DECLARE
    t turns;
BEGIN
    UPDATE turns SET model = _model,
                     input_tokens = coalesce(input_tokens + _input_tokens, input_tokens, _input_tokens),
                     output_tokens = coalesce(output_tokens + _output_tokens, output_tokens, _output_tokens),
                     first_token_at = coalesce(first_token_at, clock_timestamp() - make_interval(secs => _first_token_ago_s))
    WHERE id = _turn RETURNING * INTO t;
    -- Of many calls that a busy provider turned away, the last is enough to keep.
    IF t.notes <> '{}' THEN
        DELETE FROM attempts WHERE turn_id = _turn AND number = t.attempt AND model = _model AND reply = '' AND error = _error;
    END IF;
    INSERT INTO attempts (turn_id, claim, number, model, calls, reply, finish, state, error)
    VALUES (_turn, _claim, t.attempt, _model, _calls, _reply, _finish, _state, _error);
    IF _call_count > 0 THEN
        PERFORM add_usage(t.tenant, (SELECT task FROM conversations WHERE id = t.conversation_id), _model, _call_count,
                          coalesce(_input_tokens, 0), coalesce(_output_tokens, 0));
    END IF;
    RETURN t;
END $$;

-- Voids the deltas so far, and opens the next attempt.
CREATE OR REPLACE FUNCTION reset_turn(_turn uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE turns SET attempt = attempt + 1,
                     stream = emit(conversation_id, id, 'turn.reset', jsonb_build_object('attempt', attempt + 1))
    WHERE id = _turn;
END $$;

-- Acts on an errandry.setbacks.Setback. Returns the error if the turn has failed.
CREATE OR REPLACE FUNCTION set_back(_turn uuid, _setback jsonb, _partial jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    remedy text := _setback ->> 'remedy';
    delay_s double precision := _setback ->> 'delay_s';
    failure jsonb := jsonb_build_object('code', _setback -> 'code', 'detail', _setback -> 'detail');
    t turns;
BEGIN
    UPDATE turns SET notes = notes || (_setback -> 'notes'), lost_attempts = lost_attempts + (remedy = 'lose')::int
    WHERE id = _turn RETURNING * INTO t;
    PERFORM tally('setbacks', remedy);
    IF t.lost_attempts >= 3 THEN
        remedy := 'fail';
        failure := jsonb_build_object('code', 'attempts_exhausted',
                                      'detail', 'Three attempts were lost. The last: ' || (_setback ->> 'detail'));
    END IF;
    IF remedy = 'fail' THEN
        PERFORM end_turn(t, 'failed', NULL, failure, _partial);
        PERFORM advance(t.conversation_id);
        RETURN failure;
    END IF;
    IF remedy IN ('lose', 'repair') OR (_setback ->> 'wrote')::boolean THEN
        PERFORM reset_turn(_turn);
    END IF;
    IF remedy = 'wait' THEN
        PERFORM emit(t.conversation_id, _turn, 'turn.waiting', jsonb_build_object(
            'reason', _setback -> 'code', 'detail', _setback -> 'detail',
            'retry_at', clock_timestamp() + make_interval(secs => delay_s)));
    END IF;
    PERFORM release_job(_turn, 'llm', delay_s);
    RETURN NULL;
END $$;

-- The llm worker's last word. Without a setback, the reply is whole and the job passes to the parser.
CREATE OR REPLACE FUNCTION end_attempt(
    _turn uuid, _claim bigint, _model text, _calls text, _call_count int, _input_tokens bigint, _output_tokens bigint,
    _first_token_ago_s double precision, _reply text, _finish text, _state json, _setback jsonb, _partial jsonb
) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := hold_claim(_turn, 'llm', _claim);
    failure jsonb;
    t turns;
BEGIN
    IF since IS NULL THEN
        RETURN NULL;
    END IF;
    t := record_attempt(_turn, _claim, _model, _calls, _call_count, _input_tokens, _output_tokens, _first_token_ago_s,
                        _reply, _finish, _state, _setback - '{remedy, delay_s, notes, wrote}'::text[]);
    IF _setback IS NULL THEN
        -- No bell: the parser that follows the reply is told through Redis. If it is dead, upkeep rings.
        UPDATE jobs SET role = 'parser', stage = 'rung', permit = NULL, due_at = ring_again_at(), ready_at = clock_timestamp()
        WHERE subject = _turn;
    ELSE
        failure := set_back(_turn, _setback, _partial);
    END IF;
    RETURN effects(t.tenant, t.conversation_id, since, json_build_object('error', failure));
END $$;

-- The turn's claim in force, with its reply once that is stored.
CREATE OR REPLACE FUNCTION stored_reply(_turn uuid, _tool_calls int) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT json_build_object(
            'claim', j.claim, 'tenant', t.tenant, 'conversation_id', t.conversation_id, 'attempt', t.attempt,
            'stream', t.stream, 'trace', t.trace, 'reply', a.reply, 'finish', a.finish, 'repaired', t.notes ? 'repair',
            'has_draft', EXISTS (SELECT FROM drafts WHERE conversation_id = t.conversation_id),
            'tools', offered_tools(t, (SELECT tool_names FROM task_versions WHERE version = (
                SELECT task_version FROM conversations WHERE id = t.conversation_id)), _tool_calls))
        FROM jobs j
        JOIN turns t ON t.id = _turn
        LEFT JOIN attempts a ON a.turn_id = _turn AND a.claim = j.claim
        WHERE j.subject = _turn AND j.claim IS NOT NULL);
END $$;

CREATE OR REPLACE FUNCTION reject_reply(_turn uuid, _claim bigint, _setback jsonb, _partial jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    since int := hold_claim(_turn, 'parser', _claim);
    failure jsonb;
    t turns;
BEGIN
    IF since IS NULL THEN
        RETURN NULL;
    END IF;
    SELECT * INTO t FROM turns WHERE id = _turn;
    UPDATE attempts SET error = _setback - '{remedy, delay_s, notes, wrote}'::text[] WHERE turn_id = _turn AND claim = _claim;
    failure := set_back(_turn, _setback, _partial);
    RETURN effects(t.tenant, t.conversation_id, since, json_build_object('error', failure));
END $$;

-- Commits a reply's message, draft, approval and terminal event together.
CREATE OR REPLACE FUNCTION complete_turn(_turn uuid, _claim bigint, _outcome text, _message text, _title text,
                                         _draft text, _language text, _tool json, _arguments jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    since int := hold_claim(_turn, 'parser', _claim);
    kept json;
    t turns;
    d drafts;
    a approvals;
BEGIN
    IF since IS NULL THEN
        RETURN NULL;
    END IF;
    SELECT * INTO t FROM turns WHERE id = _turn;
    SELECT state INTO kept FROM attempts WHERE turn_id = _turn AND claim = _claim;
    UPDATE conversations SET language = coalesce(language, _language), state = coalesce(kept, state)
    WHERE id = t.conversation_id AND (kept IS NOT NULL OR (language IS NULL AND _language IS NOT NULL));
    IF _message <> '' THEN
        PERFORM emit(t.conversation_id, _turn, 'message.completed', jsonb_build_object('text', _message));
    END IF;
    IF _draft IS NOT NULL THEN
        d := add_draft(t.conversation_id, _turn, _title, _draft);
    END IF;
    IF _tool IS NOT NULL THEN
        a := propose(t, _tool, _arguments, _message);
    END IF;
    INSERT INTO messages (conversation_id, exchange, place, role, text, turn_id, call, draft_version)
    VALUES (t.conversation_id, t.exchange, 2 * t.step + 1, 'assistant', _message, _turn, call_of(a), d.version);
    PERFORM end_turn(t, 'completed', _outcome, NULL, NULL);
    IF _tool IS NOT NULL THEN
        PERFORM resolve_at_once(a);
    END IF;
    PERFORM advance(t.conversation_id);
    RETURN effects(t.tenant, t.conversation_id, since, 'true');
END $$;
