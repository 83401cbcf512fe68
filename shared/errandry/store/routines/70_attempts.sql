-- A turn as the workers see it. Each routine returns null, and changes nothing, if its claim has been lost.

-- The task's calls that wait for a decision or a result.
CREATE OR REPLACE FUNCTION open_calls(_conversation uuid, _task text) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(json_agg(json_build_object('id', id, 'name', tool, 'arguments', arguments) ORDER BY id), '[]')
            FROM approvals
            WHERE conversation_id = _conversation AND status IN ('pending', 'approved', 'running') AND coalesce(task, _task) = _task);
END $$;

-- The task's tools that the turn may use. Null while a foreground call or 20 others are open, or once `_calls` have led
-- to this turn. That limit stops a model that runs away; a tree that goes through a list is bounded by its steps.
CREATE OR REPLACE FUNCTION offered_tools(t turns, _names text[], _own_task boolean, _calls int) RETURNS json
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF cardinality(_names) = 0 THEN
        RETURN '[]';
    ELSIF (SELECT count(*) >= 20 OR bool_or(NOT background) FROM approvals
           WHERE conversation_id = t.conversation_id AND status IN ('pending', 'approved', 'running')) THEN
        RETURN NULL;
    ELSIF t.calls >= _calls THEN
        IF NOT (SELECT document::jsonb @? '$.tree.nodes.*.type ? (@ == "each")' FROM task_versions WHERE version = t.task_version) THEN
            RETURN NULL;
        END IF;
    END IF;
    RETURN (SELECT coalesce(json_agg(spec ORDER BY array_position(_names, name)), '[]') FROM tools
            WHERE name = ANY (_names) AND (NOT _own_task OR is_granted(spec, t.tenant)));
END $$;

-- A lower bound on errandry.conversation.history's count: three bytes a token, plus the message's markers.
CREATE OR REPLACE FUNCTION least_tokens(m messages) RETURNS int LANGUAGE sql IMMUTABLE AS $$
    SELECT octet_length(m.text) / 3 + CASE WHEN m.role IN ('assistant', 'tool') THEN 56 ELSE 8 END
$$;

-- How much history a task can use. `_tokens` has that for each model; a task whose model is not there gets none.
CREATE OR REPLACE FUNCTION history_tokens(v task_versions, _tokens jsonb) RETURNS int LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce((_tokens ->> coalesce(v.model, 'default'))::int, 0)
$$;

-- With a `_task` of an assistant, that task's last 20 exchanges before `_first` are added, however long ago they were.
CREATE OR REPLACE FUNCTION entries_of(_conversation uuid, _first int, _last int, _task text DEFAULT NULL) RETURNS json
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT json_agg(m) FROM (
        SELECT role, text, exchange, action, transcribed, call, status, draft_version, created_at, seen_until, task,
               turn_id IS NOT NULL AS has_turn, coalesce(facts, '{}') AS facts,
               CASE WHEN file_ids IS NOT NULL THEN ARRAY(
                   SELECT json_build_object('id', id, 'name', name, 'kind', kind, 'error', error ->> 'code', 'tokens', tokens,
                                            'unread_pages', unread_pages)
                   FROM files WHERE id = ANY (file_ids) ORDER BY array_position(file_ids, id)) END AS attachments,
               role = 'event' AND coalesce(metadata -> 'errandry_reminder' = 'true', false) AS is_reminder
        FROM (SELECT * FROM messages WHERE conversation_id = _conversation AND exchange BETWEEN _first AND _last
              UNION ALL
              SELECT * FROM messages WHERE conversation_id = _conversation AND task = _task AND exchange IN (
                  SELECT DISTINCT exchange FROM messages WHERE conversation_id = _conversation AND task = _task AND exchange < _first
                  ORDER BY exchange DESC LIMIT 20) AND _task IS NOT NULL) found
        ORDER BY exchange, place) m);
END $$;

CREATE OR REPLACE FUNCTION draft_of(_conversation uuid) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT json_build_object('version', d.version, 'title', d.title, 'text', d.text, 'data', d.data)
            FROM current_draft(_conversation) d WHERE d.version IS NOT NULL);
END $$;

CREATE OR REPLACE FUNCTION summary_of(_conversation uuid) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT json_build_object('parts', parts, 'last_exchange', last_exchange) FROM summaries
                     WHERE conversation_id = _conversation), '{"parts": {}, "last_exchange": 0}');
END $$;

-- Returns the exchanges since the last reply and up to `_exchanges` before them, but no more than could fit in `_tokens`.
-- `_task` is as for `entries_of`.
CREATE OR REPLACE FUNCTION history_of(t turns, _task text, _exchanges int, _tokens int) RETURNS json
LANGUAGE plpgsql STABLE AS $$
DECLARE
    oldest int := t.exchange;
    answered int;
    message record;
BEGIN
    FOR message IN
        SELECT exchange, role, least_tokens(m) AS tokens
        FROM messages m WHERE conversation_id = t.conversation_id AND exchange <= t.exchange
        ORDER BY exchange DESC, place DESC
    LOOP
        IF answered IS NULL AND message.role = 'assistant' AND message.exchange < t.exchange THEN
            answered := message.exchange;
        END IF;
        EXIT WHEN message.exchange <= answered - _exchanges;
        oldest := message.exchange;
        _tokens := _tokens - message.tokens;
        EXIT WHEN _tokens < 0;
    END LOOP;
    RETURN entries_of(t.conversation_id, least(oldest, t.exchange - 1), t.exchange, _task);
END $$;

-- All that an llm worker needs for a turn. `v` is the version that serves it, and `own` the conversation's. A task that
-- bounds its history also gets up to 100 more exchanges, if its summary does not cover them yet.
CREATE OR REPLACE FUNCTION turn_input(t turns, _claim bigint, _tool_calls int, _history_tokens jsonb) RETURNS json
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT json_build_object(
            'turn_id', t.id, 'conversation_id', c.id, 'tenant', t.tenant, 'claim', _claim, 'attempt', t.attempt,
            'stream', t.stream, 'notes', t.notes, 'trace', t.trace,
            'age_s', extract(epoch FROM clock_timestamp() - t.started_at)::double precision,
            'task', coalesce(t.task, c.task), 'task_version', v.version, 'user', c.user_profile, 'inputs', c.inputs,
            'language', c.language, 'state', c.state, 'facts', c.facts, 'context', c.context,
            'open_calls', CASE WHEN cardinality(v.tool_names) > 0 THEN open_calls(c.id, t.task) END,
            'tools', offered_tools(t, v.tool_names, is_own_task(c, t.task), _tool_calls),
            'trusted', (SELECT json_object_agg(tool, c.trusted_tools #> ARRAY[consent_key(c.current_task, tool), 'fingerprint'])
                        FROM unnest(v.tool_names) tool WHERE c.trusted_tools <> '{}'),
            'draft', draft_of(c.id), 'summary', summary, 'own_task', is_own_task(c, t.task),
            'documents', (SELECT count(*) FROM files WHERE conversation_id = c.id AND kind = 'document'),
            'assistant', CASE WHEN c.is_assistant THEN assistant_input(c, t) END,
            'history', history_of(t, nullif(t.task, c.task), v.history_exchanges + least(greatest(
                t.exchange - v.history_exchanges - (summary ->> 'last_exchange')::int, 0), 100), history_tokens(v, _history_tokens)))
        FROM conversations c JOIN task_versions v ON v.version = coalesce(t.task_version, c.task_version)
        LEFT JOIN LATERAL (SELECT summary_of(c.id) AS summary FROM task_versions own
                           WHERE own.version = c.task_version AND own.summarize OFFSET 0) s ON true
        WHERE c.id = t.conversation_id);
END $$;

-- What a turn needs to know of its assistant. `tasks` and `served` are there only if the turn has no task.
CREATE OR REPLACE FUNCTION assistant_input(c conversations, t turns) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN json_build_object(
        'version', c.task_version, 'has_chosen', t.task_version IS NOT NULL,
        'tasks', CASE WHEN t.task IS NULL THEN task_choices(c) END,
        'served', CASE WHEN t.task IS NULL
                       THEN ARRAY(SELECT task FROM conversation_tasks WHERE conversation_id = c.id ORDER BY served_at DESC) END,
        'other_draft', (SELECT json_build_object('version', version, 'title', title, 'text', text) FROM drafts
                        WHERE conversation_id = c.id AND task IS DISTINCT FROM t.task ORDER BY version DESC LIMIT 1));
END $$;

-- What a worker is told of a turn that failed instead of starting.
CREATE OR REPLACE FUNCTION unclaimed_turn(t turns, _code text) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_build_object('claim', NULL, 'error', _code, 'tenant', t.tenant, 'task', coalesce(t.task, task), 'conversation_id', id)
    FROM conversations WHERE id = t.conversation_id
$$;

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
        PERFORM end_turn(t, 'failed', NULL, jsonb_build_object('code', 'token_budget_spent', 'detail',
            'This tenant has used its tokens for today (UTC). Retry the turn tomorrow, or raise its tokens_per_day.'), NULL);
        PERFORM advance(t.conversation_id);
        RETURN effects(t.tenant, t.conversation_id, since, unclaimed_turn(t, 'token_budget_spent'));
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
                PERFORM end_turn(t, 'failed', NULL, jsonb_build_object('code', 'task_not_found', 'detail',
                    'The task that `use_task` names is not one of this assistant''s, or is not in service. Name another.'), NULL);
                PERFORM advance(c.id);
                RETURN effects(t.tenant, c.id, since, unclaimed_turn(t, 'task_not_found'));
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

-- Returns the turn's current claim, with the reply if it has been stored.
CREATE OR REPLACE FUNCTION stored_reply(_turn uuid, _tool_calls int) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT json_build_object(
            'claim', j.claim, 'tenant', t.tenant, 'conversation_id', t.conversation_id, 'attempt', t.attempt,
            'stream', t.stream, 'task', t.task, 'trace', t.trace, 'reply', a.reply, 'finish', a.finish, 'repaired', t.notes ? 'repair',
            'has_draft', EXISTS (SELECT FROM drafts WHERE conversation_id = t.conversation_id AND task = t.task),
            'task_version', t.task_version, 'open_calls', open_calls(c.id, t.task),
            'tools', offered_tools(t, (SELECT tool_names FROM task_versions WHERE version = t.task_version),
                                   is_own_task(c, t.task), _tool_calls))
        FROM jobs j
        JOIN turns t ON t.id = _turn
        JOIN conversations c ON c.id = t.conversation_id
        LEFT JOIN attempts a ON a.turn_id = _turn AND a.claim = j.claim
        WHERE j.subject = _turn AND j.claim IS NOT NULL);
END $$;

CREATE OR REPLACE FUNCTION reject_reply(_turn uuid, _claim bigint, _retry jsonb, _partial jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_claim(_turn, 'parser', _claim);
    failure jsonb;
    t turns;
BEGIN
    IF since IS NULL THEN
        RETURN NULL;
    END IF;
    SELECT * INTO t FROM turns WHERE id = _turn;
    UPDATE attempts SET error = _retry - '{action, delay_s, notes, wrote}'::text[] WHERE turn_id = _turn AND claim = _claim;
    failure := apply_retry(_turn, _retry, _partial);
    RETURN effects(t.tenant, t.conversation_id, since, json_build_object('error', failure));
END $$;

-- Commits a reply's message, draft, facts, approval and terminal event together.
CREATE OR REPLACE FUNCTION complete_turn(_turn uuid, _claim bigint, _outcome text, _message text, _title text,
                                         _draft text, _data json, _language text, _tool json, _arguments jsonb,
                                         _explanation text)
RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_claim(_turn, 'parser', _claim);
    kept record;
    cited jsonb;
    t turns;
    d drafts;
    a approvals;
BEGIN
    IF since IS NULL THEN
        RETURN NULL;
    END IF;
    SELECT * INTO t FROM turns WHERE id = _turn;
    SELECT state, facts, sources INTO kept FROM attempts WHERE turn_id = _turn AND claim = _claim;
    -- The language follows the replies, unless the caller has set the user's.
    UPDATE conversations SET state = coalesce(kept.state, state), facts = coalesce(kept.facts, facts),
                             language = CASE WHEN user_profile ->> 'language' IS NULL THEN coalesce(_language, language)
                                             ELSE language END,
                             failed_turn_id = CASE WHEN failed_turn_id IS NOT NULL THEN later_failure(t, failed_turn_id) END
    WHERE id = t.conversation_id AND (kept.state IS NOT NULL OR kept.facts IS NOT NULL OR failed_turn_id IS NOT NULL OR (
        user_profile ->> 'language' IS NULL AND _language IS NOT NULL AND language IS DISTINCT FROM _language));
    IF _message <> '' THEN
        cited := CASE WHEN _draft IS NULL THEN kept.sources END;
        PERFORM emit(t.conversation_id, _turn, 'message.completed',
                     jsonb_build_object('text', _message, 'sources', coalesce(cited, '[]')));
    END IF;
    IF _draft IS NOT NULL THEN
        d := add_draft(t.conversation_id, _turn, _title, _draft, _data, kept.sources);
    END IF;
    IF _tool IS NOT NULL THEN
        a := propose(t, _tool, _arguments, _explanation);
    END IF;
    INSERT INTO messages (conversation_id, exchange, place, role, text, turn_id, call, draft_version, task, sources)
    SELECT id, t.exchange, 2 * t.step + 1, 'assistant', _message, _turn, call_of(a), d.version, nullif(t.task, task), cited
    FROM conversations WHERE id = t.conversation_id;
    PERFORM end_turn(t, 'completed', _outcome, NULL, NULL);
    IF _tool IS NOT NULL THEN
        PERFORM resolve_at_once(a);
    END IF;
    PERFORM advance(t.conversation_id);
    PERFORM request_summary(t.conversation_id);
    RETURN effects(t.tenant, t.conversation_id, since, 'true');
END $$;
