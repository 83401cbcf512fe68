-- A turn's start: an llm worker's claim, and an assistant's choice of a task.

-- Fails a turn instead of starting it, and returns the effects of `claim_turn` for that.
CREATE OR REPLACE FUNCTION fail_at_start(t turns, _since int, _code text, _detail text) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    PERFORM end_turn(t, 'failed', NULL, jsonb_build_object('code', _code, 'detail', _detail), NULL);
    PERFORM advance(t.conversation_id);
    RETURN effects(t.tenant, t.conversation_id, _since, (
        SELECT json_build_object('claim', NULL, 'error', _code, 'tenant', t.tenant, 'task', coalesce(t.task, task), 'conversation_id', id)
        FROM conversations WHERE id = t.conversation_id));
END $$;

CREATE OR REPLACE FUNCTION claim_turn(_turn uuid, _lease_s double precision, _tool_calls int, _history_tokens jsonb)
RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_conversation((SELECT conversation_id FROM jobs WHERE subject = _turn));
    won bigint;
    first_exchange int;
    restarts boolean;
    c conversations;
    t turns;
BEGIN
    won := CASE WHEN since IS NOT NULL THEN claim_job(_turn, 'llm', _lease_s) END;
    IF won IS NULL THEN
        RETURN NULL;
    END IF;
    SELECT * INTO t FROM turns WHERE id = _turn;
    IF t.status = 'queued' AND tokens_left(t.tenant) <= 0 THEN
        RETURN fail_at_start(t, since, 'token_budget_spent',
            'This tenant has used its tokens for today (UTC). Retry the turn tomorrow, or raise its tokens_per_day.');
    ELSIF t.status = 'queued' THEN
        first_exchange := t.exchange;
        t := catch_up(t);
        SELECT * INTO c FROM conversations WHERE id = t.conversation_id;
        IF c.wanted_version IS NOT NULL THEN
            restarts := EXISTS (SELECT FROM messages WHERE conversation_id = c.id
                                AND exchange >= first_exchange AND turn_id = t.id AND action = 'start');
            IF follow_version(c, restarts) THEN
                PERFORM emit_update(c.id);
                SELECT * INTO c FROM conversations WHERE id = t.conversation_id;
            END IF;
        END IF;
        UPDATE turns SET status = 'running', attempt = 1, started_at = clock_timestamp(), exchange = t.exchange, step = t.step,
                         task = CASE WHEN c.is_assistant THEN nullif(task, c.task) ELSE c.task END,
                         task_version = CASE WHEN NOT c.is_assistant THEN c.task_version END,
                         stream = emit(conversation_id, id, 'turn.started', '{"attempt": 1}')
        WHERE id = _turn RETURNING * INTO t;
        PERFORM add_count('backlog', t.tenant, -1);
        IF c.is_assistant AND t.task IS NOT NULL THEN -- A message's `use_task`, a call's follow-up, or a retry.
            t := give_turn(t, t.task, NULL, restarts);
            IF t.task_version IS NULL THEN
                RETURN fail_at_start(t, since, 'task_not_found',
                    'The task that `use_task` names is not one of this assistant''s, or is not in service. Name another.');
            END IF;
        END IF;
    END IF;
    RETURN effects(t.tenant, t.conversation_id, since, turn_input(t, won, _tool_calls, _history_tokens));
END $$;

-- Stores an assistant's choice, with the usage of its model calls, and answers as `claim_turn` does. A choice is made
-- once. `_choice` is an errandry.strategies.assistant.choice.Choice.
CREATE OR REPLACE FUNCTION choose_task(_turn uuid, _claim bigint, _choice jsonb, _model text, _spent jsonb,
                                       _reported_model text, _tool_calls int, _history_tokens jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_claim(_turn, 'llm', _claim);
    t turns;
BEGIN
    IF since IS NULL THEN
        RETURN NULL;
    END IF;
    SELECT * INTO t FROM turns WHERE id = _turn;
    IF t.task_version IS NULL THEN
        PERFORM add_choice_usage(t, _model, usage_of(_spent), _reported_model);
        UPDATE jobs SET permit = NULL WHERE subject = _turn AND permit IS NOT NULL; -- The task may have another model.
        UPDATE turns SET notes = notes || jsonb_build_object('between', _choice -> 'between')
        WHERE id = _turn AND _choice -> 'between' <> '[]';
        t := give_turn(t, _choice ->> 'task', (_choice ->> 'first_exchange')::int, false);
        IF t.task_version IS NULL THEN -- The task has just been deleted.
            t := give_turn(t, NULL, NULL, false);
        END IF;
    END IF;
    RETURN effects(t.tenant, t.conversation_id, since, turn_input(t, _claim, _tool_calls, _history_tokens));
END $$;

-- Adds the calls of an assistant's choice to the usage of the turn, and of the assistant.
CREATE OR REPLACE FUNCTION add_choice_usage(t turns, _model text, u usage, _reported_model text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE turns SET model = _model, reported_model = _reported_model,
                     (input_tokens, cached_input_tokens, cache_write_input_tokens, output_tokens, cost, currency) = (
                         SELECT input_tokens, cached_input_tokens, cache_write_input_tokens, output_tokens, cost, currency
                         FROM with_usage(turns, u))
    WHERE id = t.id AND u.input_tokens IS NOT NULL;
    PERFORM add_usage(t.tenant, (SELECT task FROM conversations WHERE id = t.conversation_id), _model, u);
END $$;
