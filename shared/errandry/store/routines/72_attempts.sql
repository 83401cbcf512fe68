-- One attempt at a reply, up to its stored text or its retry decision. A lost claim can record only its usage.

-- `_number` counts the claim's checkpoints, so that one sent twice is stored once. The state is `_state`, or else has
-- changed by the `_blocks` of `save_state_blocks`, if by any.
CREATE OR REPLACE FUNCTION checkpoint_turn(_turn uuid, _claim bigint, _number int, _state json, _events jsonb,
                                           _lease_s double precision, _blocks json DEFAULT NULL) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_claim(_turn, 'llm', _claim);
    job jobs;
    event jsonb;
BEGIN
    IF since IS NULL THEN
        RETURN NULL;
    END IF;
    -- A heartbeat skips a job that is locked, as it may be by one checkpoint after another.
    UPDATE jobs SET checkpoints = _number, due_at = clock_timestamp() + make_interval(secs => _lease_s)
    WHERE subject = _turn AND checkpoints < _number RETURNING * INTO job;
    IF NOT FOUND THEN
        RETURN '{"answer": true}';
    END IF;
    IF _state IS NOT NULL THEN
        UPDATE conversations SET state = _state WHERE id = job.conversation_id;
    ELSE
        PERFORM save_state_blocks(job.conversation_id, _blocks);
    END IF;
    FOR event IN SELECT jsonb_array_elements(_events) LOOP
        PERFORM emit(job.conversation_id, _turn, event ->> 'type', event);
    END LOOP;
    RETURN effects(job.tenant, job.conversation_id, since, 'true');
END $$;

-- Records what an llm worker did under one claim.
CREATE OR REPLACE FUNCTION record_attempt(
    _turn uuid, _claim bigint, _model text, _calls text, u usage, _first_token_ago_s double precision, _reply text,
    _finish text, _state json, _facts json, _sources jsonb, _error jsonb, _reported_model text
) RETURNS turns LANGUAGE plpgsql AS $$
DECLARE
    t turns;
BEGIN
    UPDATE turns SET model = _model,
                     reported_model = CASE WHEN u.input_tokens IS NULL THEN reported_model ELSE _reported_model END,
                     (input_tokens, cached_input_tokens, cache_write_input_tokens, output_tokens, cost, currency) = (
                         SELECT input_tokens, cached_input_tokens, cache_write_input_tokens, output_tokens, cost, currency
                         FROM with_usage(turns, u)),
                     first_token_at = coalesce(first_token_at, clock_timestamp() - make_interval(secs => _first_token_ago_s))
    WHERE id = _turn RETURNING * INTO t;
    -- When a busy provider rejects many calls with the same error, keep only the last.
    IF t.notes <> '{}' THEN
        DELETE FROM attempts WHERE turn_id = _turn AND number = t.attempt AND model = _model AND reply = '' AND error = _error;
    END IF;
    INSERT INTO attempts (turn_id, claim, number, model, calls, reply, finish, state, facts, sources, error)
    VALUES (_turn, _claim, t.attempt, _model, _calls, _reply, _finish, _state, _facts, _sources, _error);
    PERFORM add_usage(t.tenant, coalesce(t.task, (SELECT task FROM conversations WHERE id = t.conversation_id)), _model, u);
    RETURN t;
END $$;

-- Records the token usage of a lost claim, as when its turn was cancelled or its conversation deleted.
CREATE OR REPLACE FUNCTION record_lost_usage(_turn uuid, _claim bigint, _tenant text, _task text, _model text, _spent jsonb)
RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM attempts WHERE turn_id = _turn AND claim = _claim) THEN
        UPDATE turns SET model = coalesce(model, _model),
                         (input_tokens, cached_input_tokens, cache_write_input_tokens, output_tokens, cost, currency) = (
                             SELECT input_tokens, cached_input_tokens, cache_write_input_tokens, output_tokens, cost, currency
                             FROM with_usage(turns, usage_of(_spent)))
        WHERE id = _turn;
        PERFORM add_usage(_tenant, _task, _model, usage_of(_spent));
    END IF;
    RETURN NULL;
END $$;

-- Tells readers to drop the deltas so far, and starts the next attempt.
CREATE OR REPLACE FUNCTION reset_turn(_turn uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE turns SET attempt = attempt + 1,
                     stream = emit(conversation_id, id, 'turn.reset', jsonb_build_object('attempt', attempt + 1))
    WHERE id = _turn;
END $$;

-- Resets the turn while its claim goes on, because the deltas so far have turned out to be reasoning. Returns the
-- stream of `_attempt`, or null if that attempt is over. A second parser of the same reply resets nothing.
CREATE OR REPLACE FUNCTION withdraw_deltas(_turn uuid, _claim bigint, _attempt int) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := coalesce(lock_claim(_turn, 'llm', _claim), lock_claim(_turn, 'parser', _claim));
BEGIN
    IF since IS NULL THEN
        RETURN NULL;
    END IF;
    PERFORM reset_turn(id) FROM turns WHERE id = _turn AND attempt = _attempt - 1;
    RETURN (SELECT effects(tenant, conversation_id, since, to_json(CASE WHEN attempt = _attempt THEN stream END))
            FROM turns WHERE id = _turn);
END $$;

-- Applies an errandry.conversation.retries.RetryDecision. Returns the error if the turn has failed.
CREATE OR REPLACE FUNCTION apply_retry(_turn uuid, _retry jsonb, _partial jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    action text := _retry ->> 'action';
    delay_s double precision := _retry ->> 'delay_s';
    failure jsonb := jsonb_build_object('code', _retry -> 'code', 'detail', _retry -> 'detail');
    t turns;
BEGIN
    UPDATE turns SET notes = notes || (_retry -> 'notes'), lost_attempts = lost_attempts + (action = 'lose')::int
    WHERE id = _turn RETURNING * INTO t;
    PERFORM join_state_blocks(t.conversation_id);
    PERFORM add_count('setbacks', action);
    IF t.lost_attempts >= 3 THEN
        action := 'fail';
        failure := jsonb_build_object('code', 'attempts_exhausted',
                                      'detail', 'Three attempts were lost. The last: ' || (_retry ->> 'detail'));
    END IF;
    IF action = 'fail' THEN
        PERFORM end_turn(t, 'failed', NULL, failure, _partial);
        PERFORM advance(t.conversation_id);
        RETURN failure;
    END IF;
    IF action IN ('lose', 'repair') OR (_retry ->> 'wrote')::boolean THEN
        PERFORM reset_turn(_turn);
    END IF;
    IF action = 'wait' THEN
        PERFORM emit(t.conversation_id, _turn, 'turn.waiting', jsonb_build_object(
            'reason', _retry -> 'code', 'detail', _retry -> 'detail',
            'retry_at', clock_timestamp() + make_interval(secs => delay_s)));
    END IF;
    PERFORM release_job(_turn, 'llm', delay_s);
    -- A turn that goes on at once keeps its place, ahead of the turns that came after it.
    UPDATE jobs SET due_at = CASE WHEN delay_s = 0 THEN t.created_at ELSE due_at END,
                    queue = CASE WHEN _retry ->> 'code' IN ('worker_lost', 'worker_stopping') THEN 'resumed'
                                 WHEN delay_s > 0 THEN concat('retry ', t.model) ELSE queue END
    WHERE subject = _turn;
    RETURN NULL;
END $$;

-- Ends the llm worker's part of an attempt. If `_retry` is null, the reply is complete and the job passes to the
-- parser. The answer then holds what `stored_reply` gives, which spares the parser that call.
CREATE OR REPLACE FUNCTION end_attempt(
    _turn uuid, _claim bigint, _model text, _calls text, _spent jsonb, _first_token_ago_s double precision, _reply text,
    _finish text, _state json, _facts json, _sources jsonb, _retry jsonb, _partial jsonb, _reported_model text,
    _tool_calls int
) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_claim(_turn, 'llm', _claim);
    failure jsonb;
    t turns;
BEGIN
    IF since IS NULL THEN
        RETURN NULL;
    END IF;
    t := record_attempt(_turn, _claim, _model, _calls, usage_of(_spent), _first_token_ago_s, _reply, _finish, _state,
                        _facts, _sources, _retry - '{action, delay_s, notes, wrote}'::text[], _reported_model);
    IF _retry IS NULL THEN
        PERFORM join_state_blocks(t.conversation_id);
        -- No wakeup: the parser that streams this reply is told through Redis. If it has died, upkeep notifies another.
        UPDATE jobs SET role = 'parser', stage = 'notified', permit = NULL, due_at = notify_again_at(), ready_at = clock_timestamp()
        WHERE subject = _turn;
    ELSE
        failure := apply_retry(_turn, _retry, _partial);
    END IF;
    RETURN effects(t.tenant, t.conversation_id, since, json_build_object(
        'error', failure, 'stored', CASE WHEN _retry IS NULL THEN stored_reply(_turn, _tool_calls) END));
END $$;
