-- The one way into a conversation, for the user's messages, the backend's news and a colleague's words.

CREATE OR REPLACE FUNCTION last_exchange(_conversation uuid) RETURNS int LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT exchange FROM messages WHERE conversation_id = _conversation ORDER BY exchange DESC LIMIT 1), 0);
END $$;

-- Lets a message join the conversation's last turn, if that is still waiting for more. Returns the turn, or null.
-- Each message puts it off by its own `_debounce_s`, but by no more than ten times that, or ten minutes, in all.
-- A message for one `_task` does not join a turn for another.
CREATE OR REPLACE FUNCTION join_turn(_conversation uuid, _by_user boolean, _metadata jsonb, _debounce_s double precision,
                                     _task text) RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
    before turns;
    t turns;
BEGIN
    SELECT * INTO before FROM turns WHERE conversation_id = _conversation AND ended_at IS NULL AND exchange IS NOT NULL
    ORDER BY exchange DESC, step DESC LIMIT 1;
    IF before.not_before IS NULL THEN
        RETURN NULL;
    END IF;
    UPDATE turns SET by_user = by_user OR _by_user, task = coalesce(task, _task),
                     message_metadata = coalesce(_metadata, message_metadata),
                     not_before = greatest(not_before, least(
                         clock_timestamp() + make_interval(secs => _debounce_s),
                         created_at + make_interval(secs => least(10 * _debounce_s, 600))))
    WHERE id = before.id AND status = 'queued' AND (_debounce_s > 0 OR not_before > clock_timestamp())
      AND (task = _task) IS NOT FALSE
    RETURNING * INTO t;
    -- `advance` makes the job anew, at the back of the tenant's queue. So a turn that has not changed keeps its job.
    DELETE FROM jobs WHERE subject = t.id AND (t.not_before, t.by_user) <> (before.not_before, before.by_user);
    RETURN t.id;
END $$;

-- Refuses a token's message if its user has `_most` waiting: each for its turn or, within an hour, for any answer.
CREATE OR REPLACE FUNCTION limit_unanswered(_conversation uuid, _most int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM turns WHERE conversation_id = _conversation AND ended_at IS NULL OFFSET _most - 1)
        OR (SELECT count(*) FROM (
                SELECT * FROM messages WHERE conversation_id = _conversation ORDER BY exchange DESC, place DESC LIMIT _most) m
            WHERE role = 'user' AND created_at > clock_timestamp() - interval '1 hour'
              AND (SELECT ended_at FROM turns WHERE id = m.turn_id) IS NULL) >= _most THEN
        PERFORM refuse('too_many_messages', 5);
    END IF;
END $$;

-- Stores a message as a new exchange, and returns the turn that will answer it, if any. The caller has locked the
-- conversation's row. `_message` is {role, text, action, transcribed, reply, metadata, debounce_s, trace, client_id,
-- scheduled, use_task, facts, seen_until}, and what `take_files` reads.
CREATE OR REPLACE FUNCTION append_message(_tenant text, _conversation uuid, _message jsonb, _queued_turns int)
RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
    sender text := coalesce(_message ->> 'role', 'user');
    own_metadata jsonb := nullif(_message -> 'metadata', 'null');
    debounce_s double precision := coalesce((_message ->> 'debounce_s')::double precision, 0);
    replies boolean;
    next_exchange int;
    answering uuid;
    attached uuid[];
BEGIN
    -- A colleague who writes has seen a failure, unless they wrote it beforehand for a schedule.
    UPDATE conversations SET updated_at = now(),
                             failed_turn_id = CASE WHEN sender <> 'agent' OR _message ? 'scheduled' THEN failed_turn_id END
    WHERE id = _conversation
    RETURNING NOT paused AND coalesce((_message ->> 'reply')::boolean, sender <> 'agent') INTO replies;
    IF _message -> 'attachments' -> 0 IS NOT NULL THEN -- First, since a copy takes time and `admit` locks the tenant's row.
        attached := take_files(_tenant, _conversation, _message);
    END IF;
    IF sender = 'user' AND NOT _message ? 'scheduled' THEN
        PERFORM cancel_schedules_on_reply(_conversation);
    END IF;
    IF replies AND sender = 'user' THEN
        PERFORM drop_pending_approval(_conversation);
    END IF;
    next_exchange := last_exchange(_conversation) + 1; -- Only now, since a dropped call's outcome may take an exchange.
    IF replies AND _message ->> 'action' IS NULL THEN
        answering := join_turn(_conversation, sender = 'user', own_metadata, debounce_s, _message ->> 'use_task');
    END IF;
    IF replies AND answering IS NULL THEN
        PERFORM admit(_tenant, _queued_turns);
        answering := add_turn(jsonb_populate_record(NULL::turns, jsonb_build_object(
            'conversation_id', _conversation, 'exchange', next_exchange, 'step', 0, 'task', _message -> 'use_task',
            'trace', _message -> 'trace', 'by_user', sender = 'user', 'calls', 0, 'message_metadata', own_metadata,
            'not_before', CASE WHEN debounce_s > 0 THEN clock_timestamp() + make_interval(secs => debounce_s) END)));
    ELSE
        PERFORM limit_rate(_tenant);
    END IF;
    INSERT INTO messages (conversation_id, exchange, place, role, text, turn_id, action, transcribed, client_id, metadata, file_ids,
                          facts, seen_until)
    VALUES (_conversation, next_exchange, 0, sender, _message ->> 'text', answering, _message ->> 'action',
            coalesce((_message ->> 'transcribed')::boolean, false), _message ->> 'client_id', own_metadata, attached,
            _message -> 'facts', (_message ->> 'seen_until')::timestamptz);
    IF attached IS NOT NULL THEN
        PERFORM add_transcript(f, next_exchange) FROM files f WHERE id = ANY (attached) AND kind = 'audio';
        -- A turn that has not started may take this message in, so it must wait for the files too.
        DELETE FROM jobs USING turns t WHERE jobs.conversation_id = _conversation AND t.id = subject AND t.status = 'queued';
    END IF;
    IF sender <> 'user' OR NOT replies THEN
        PERFORM emit(_conversation, answering, 'message.added', jsonb_build_object(
            'role', sender, 'text', _message -> 'text', 'action', _message -> 'action', 'message_metadata', own_metadata,
            'attachments', attachments_view(attached)));
    END IF;
    IF answering IS NULL THEN
        PERFORM request_summary(_conversation);
    END IF;
    PERFORM advance(_conversation);
    RETURN answering;
END $$;

-- `_message` is that of `append_message`, with {if_busy, shown, max_unanswered, restore}.
-- If a message with this `client_id` is already stored, returns that message's turn.
CREATE OR REPLACE FUNCTION accept_message(_tenant text, _conversation uuid, _message jsonb, _queued_turns int)
RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_own_conversation(_tenant, _conversation, 'conversation_not_found');
    added uuid;
BEGIN
    IF _message ->> 'client_id' IS NOT NULL THEN
        SELECT turn_id INTO added FROM messages WHERE conversation_id = _conversation AND client_id = _message ->> 'client_id';
        IF FOUND THEN
            RETURN json_build_object('conversation_id', _conversation, 'answer', json_build_object(
                'conversation_id', _conversation, 'turn_id', added, 'sequence', 0));
        END IF;
    END IF;
    IF _message ->> 'if_busy' = 'reject' THEN
        IF is_busy(_conversation) OR awaits_staff(_conversation) OR awaits_files(_conversation) THEN
            PERFORM refuse('conversation_busy');
        END IF;
    ELSIF _message ->> 'if_busy' = 'interrupt' AND NOT (SELECT paused FROM conversations WHERE id = _conversation) THEN
        PERFORM cancel_turns(_tenant, _conversation, ARRAY(
            SELECT id FROM turns WHERE conversation_id = _conversation AND ended_at IS NULL AND exchange IS NOT NULL
            ORDER BY exchange, step), _message -> 'shown');
    END IF;
    IF _message ->> 'max_unanswered' IS NOT NULL THEN
        PERFORM limit_unanswered(_conversation, (_message ->> 'max_unanswered')::int);
    END IF;
    IF _message ? 'restore' THEN
        PERFORM restore_version(_conversation, (_message #>> '{restore,version}')::int,
                                (_message #>> '{restore,by_token}')::boolean);
    END IF;
    added := append_message(_tenant, _conversation, _message, _queued_turns);
    RETURN effects(_tenant, _conversation, since,
                   json_build_object('conversation_id', _conversation, 'turn_id', added, 'sequence', since));
END $$;

-- Accepts a message in a new conversation.
CREATE OR REPLACE FUNCTION push_message(_tenant text, _new json, _message jsonb, _queued_turns int) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    RETURN accept_message(_tenant, add_conversation(_tenant, _new), _message, _queued_turns);
END $$;
