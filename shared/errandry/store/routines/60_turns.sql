-- A turn as its user sees it: queued, cancelled, retried or rated, and ended exactly once.

-- Refuses a new turn if the tenant is at its backlog limit, token budget or rate limit.
CREATE OR REPLACE FUNCTION admit(_tenant text, _queued_turns int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    limits tenants;
BEGIN
    SELECT * INTO limits FROM tenants WHERE name = _tenant;
    IF backlog(_tenant) >= coalesce(limits.queued_turns, _queued_turns) THEN
        PERFORM refuse('backlog_full', 5);
    END IF;
    IF limits.tokens_per_day IS NOT NULL THEN
        IF tokens_left(_tenant) <= 0 THEN
            PERFORM refuse('token_budget_spent', extract(epoch FROM (today() + 1) - (now() AT TIME ZONE 'UTC')));
        END IF;
    END IF;
    IF limits.messages_per_minute IS NOT NULL THEN
        PERFORM limit_rate(_tenant);
    END IF;
END $$;

-- Counts a message against the tenant's rate, or refuses it.
CREATE OR REPLACE FUNCTION limit_rate(_tenant text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    paid_at timestamptz;
BEGIN
    UPDATE tenants SET rate_paid_at = greatest(rate_paid_at, clock_timestamp()) + interval '1 minute' / messages_per_minute
    WHERE name = _tenant AND messages_per_minute IS NOT NULL RETURNING rate_paid_at INTO paid_at;
    IF paid_at > clock_timestamp() + interval '1 minute' THEN
        PERFORM refuse('rate_limited', greatest(extract(epoch FROM paid_at - clock_timestamp()) - 60, 1));
    END IF;
END $$;

-- Queues a turn with the place and the cause that `t` has. In an assistant's conversation it also keeps `t.task`.
CREATE OR REPLACE FUNCTION add_turn(t turns) RETURNS uuid LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO turns (conversation_id, tenant, task, task_version, exchange, step, trace, retry_of, by_user, calls,
                       message_metadata, not_before)
    SELECT id, tenant, CASE WHEN is_assistant THEN t.task ELSE task END, CASE WHEN NOT is_assistant THEN task_version END,
           t.exchange, t.step, t.trace, t.retry_of, t.by_user, t.calls, t.message_metadata, t.not_before
    FROM conversations WHERE id = t.conversation_id
    RETURNING id, tenant INTO t.id, t.tenant;
    PERFORM add_count('backlog', t.tenant);
    RETURN t.id;
END $$;

-- `t`, placed as the next step of `_exchange`.
CREATE OR REPLACE FUNCTION placed_in(t turns, _exchange int) RETURNS turns LANGUAGE plpgsql AS $$
BEGIN
    t.exchange := _exchange;
    SELECT coalesce(max(step) + 1, 0) INTO t.step FROM turns WHERE conversation_id = t.conversation_id AND exchange = _exchange;
    RETURN t;
END $$;

-- Prepares the history for a turn that starts. It detaches the call that the turn overtakes, and moves the turn past
-- the later messages that joined it or have no turn, so that its reply comes after them.
CREATE OR REPLACE FUNCTION catch_up(t turns) RETURNS turns LANGUAGE plpgsql AS $$
DECLARE
    latest int := last_exchange(t.conversation_id);
BEGIN
    IF NOT t.by_user THEN
        PERFORM detach_call(a) FROM approvals a WHERE conversation_id = t.conversation_id AND status = 'pending' AND NOT detached;
    END IF;
    IF latest > t.exchange THEN
        SELECT max(exchange) INTO latest FROM messages
        WHERE conversation_id = t.conversation_id AND exchange > t.exchange AND coalesce(turn_id, t.id) = t.id
          AND exchange < (SELECT coalesce(min(exchange), latest + 1) FROM turns
                          WHERE conversation_id = t.conversation_id AND exchange > t.exchange AND status <> 'cancelled');
    END IF;
    IF latest > t.exchange THEN
        t := placed_in(t, latest);
    END IF;
    RETURN t;
END $$;

-- Ends a queued or running turn; only this and `cancel_turns` do. The caller has locked the conversation's row, and
-- calls `advance` afterwards.
CREATE OR REPLACE FUNCTION end_turn(t turns, _status text, _outcome text, _error jsonb, _partial jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF t.status = 'queued' THEN
        PERFORM add_count('backlog', t.tenant, -1);
    ELSIF _status = 'cancelled' THEN
        PERFORM join_state_blocks(t.conversation_id);
    END IF;
    UPDATE turns SET status = _status, outcome = _outcome, error = _error, partial = _partial, notes = '{}',
                     facts = coalesce((SELECT c.facts FROM conversations c
                                       WHERE _status = 'completed' AND c.id = t.conversation_id), facts),
                     ended_at = clock_timestamp()
    WHERE id = t.id AND ended_at IS NULL RETURNING * INTO STRICT t;
    DELETE FROM jobs WHERE subject = t.id;
    IF _status = 'failed' THEN
        PERFORM set_failed_turn(t, t.id);
    END IF;
    PERFORM emit(t.conversation_id, t.id, 'turn.' || _status, CASE _status
        WHEN 'completed' THEN jsonb_build_object('outcome', _outcome, 'usage', usage_view(t), 'facts', t.facts)
        WHEN 'failed' THEN jsonb_build_object('error', _error, 'partial', _partial)
        ELSE jsonb_build_object('partial', _partial) END);
    PERFORM add_count('turns_' || _status, coalesce(_outcome, _error ->> 'code', ''));
    PERFORM count_duration('turn_seconds', t.ended_at - t.created_at);
    PERFORM count_duration('first_token_seconds', t.first_token_at - t.created_at);
END $$;

-- `_shown` is {stream, partial}: the text read from Redis just before. Returns it only if that attempt still runs.
CREATE OR REPLACE FUNCTION partial_of(t turns, _shown jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN (_shown ->> 'stream')::int = t.stream THEN nullif(_shown -> 'partial', 'null') END
$$;

-- `end_turn` for any number of a conversation's open turns, in the order given. `_shown` is as for `partial_of`.
CREATE OR REPLACE FUNCTION cancel_turns(_tenant text, _conversation uuid, _turns uuid[], _shown jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    waits_s double precision[];
BEGIN
    PERFORM end_turn(t, 'cancelled', NULL, NULL, partial_of(t, _shown)) FROM running_turn(_conversation) t WHERE id = ANY (_turns);
    _turns := ARRAY(SELECT id FROM unnest(_turns) id WHERE (SELECT status FROM turns WHERE turns.id = id.id) = 'queued');
    IF cardinality(_turns) = 0 THEN
        RETURN;
    END IF;
    WITH ended AS (
        UPDATE turns SET status = 'cancelled', ended_at = clock_timestamp() WHERE id = ANY (_turns) RETURNING created_at, ended_at)
    SELECT array_agg(extract(epoch FROM ended_at - created_at)) INTO waits_s FROM ended;
    DELETE FROM jobs WHERE subject = ANY (_turns);
    PERFORM emit(_conversation, id, 'turn.cancelled', '{"partial": null}') FROM unnest(_turns) id;
    PERFORM add_count('backlog', _tenant, -cardinality(_turns)), add_count('turns_cancelled', '', cardinality(_turns));
    PERFORM add_count('turn_seconds', duration_label(s), count(*), sum(s)) FROM unnest(waits_s) s GROUP BY duration_label(s);
END $$;

CREATE OR REPLACE FUNCTION cancel_turn(_tenant text, _turn uuid, _shown jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_own_conversation(_tenant, (SELECT conversation_id FROM turns WHERE id = _turn), 'turn_not_found');
    t turns;
BEGIN
    SELECT * INTO t FROM turns WHERE id = _turn;
    IF t.ended_at IS NULL THEN
        PERFORM end_turn(t, 'cancelled', NULL, NULL, partial_of(t, _shown));
        PERFORM advance(t.conversation_id);
        SELECT * INTO t FROM turns WHERE id = _turn;
    END IF;
    RETURN effects(_tenant, t.conversation_id, since, turn_view(t));
END $$;

-- A failed turn stays failed; its retry is the exchange's next step. Asking again returns the same retry.
CREATE OR REPLACE FUNCTION retry_turn(_tenant text, _turn uuid, _queued_turns int) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_own_conversation(_tenant, (SELECT conversation_id FROM turns WHERE id = _turn), 'turn_not_found');
    t turns;
    retry uuid;
    opened int;
BEGIN
    SELECT * INTO t FROM turns WHERE id = _turn;
    IF t.status <> 'failed' THEN
        PERFORM refuse('turn_not_failed');
    END IF;
    SELECT id INTO retry FROM turns WHERE conversation_id = t.conversation_id AND exchange >= t.exchange AND retry_of = t.id;
    IF FOUND THEN
        SELECT min(sequence) - 1 INTO opened FROM events
        WHERE conversation_id = t.conversation_id AND sequence > coalesce(t.stream, 0) AND data ->> 'turn_id' = retry::text;
    ELSE
        IF is_overtaken(t) THEN
            PERFORM refuse('conversation_moved_on');
        END IF;
        PERFORM admit(_tenant, _queued_turns);
        IF t.by_user THEN
            PERFORM drop_pending_approval(t.conversation_id);
        END IF;
        -- A turn that failed before it started has not moved past the messages that joined it.
        t := placed_in(t, (SELECT coalesce(max(exchange), t.exchange) FROM messages
                           WHERE conversation_id = t.conversation_id AND exchange > t.exchange AND turn_id = t.id));
        t.retry_of := t.id;
        t.not_before := NULL;
        retry := add_turn(t);
        PERFORM set_failed_turn(t, NULL);
        DELETE FROM jobs USING turns later
        WHERE jobs.conversation_id = t.conversation_id AND later.id = jobs.subject AND later.exchange > t.exchange;
        PERFORM advance(t.conversation_id);
    END IF;
    RETURN effects(_tenant, t.conversation_id, since, json_build_object(
        'conversation_id', t.conversation_id, 'turn_id', retry, 'sequence', coalesce(opened, since)));
END $$;

CREATE OR REPLACE FUNCTION rate_turn(_tenant text, _turn uuid, _rating text, _comment text) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    t turns;
BEGIN
    PERFORM lock_own_conversation(_tenant, (SELECT conversation_id FROM turns WHERE id = _turn), 'turn_not_found');
    UPDATE turns SET rating = _rating, comment = _comment, rated_at = clock_timestamp() WHERE id = _turn RETURNING * INTO t;
    PERFORM note_rating(t);
    RETURN json_build_object('conversation_id', t.conversation_id, 'answer', turn_view(t));
END $$;
