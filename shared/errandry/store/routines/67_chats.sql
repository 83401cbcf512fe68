-- The requests of OpenAI's protocol: which conversation each goes on with, and what its reply is to show.

-- The request that came after `r` in its conversation. Its `id` is null if none has.
CREATE OR REPLACE FUNCTION next_request(r chat_requests) RETURNS chat_requests LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT n FROM chat_requests n WHERE conversation_id = r.conversation_id AND created_at > r.created_at
            ORDER BY created_at LIMIT 1);
END $$;

-- Whether a conversation holds only the text that its client has, so that any other with that text is as good.
CREATE OR REPLACE FUNCTION is_only_text(_conversation uuid) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT user_profile = '{}' AND metadata = '{}' AND NOT paused FROM conversations WHERE id = _conversation)
        AND NOT EXISTS (SELECT FROM messages WHERE conversation_id = _conversation
                        AND (role NOT IN ('user', 'assistant') OR call IS NOT NULL));
END $$;

-- The first of `_points`, each {history, reply}, that a stored request has. Returns that request's `id` and the point's
-- `index`. Strangers may have the same history, so without `_is_identified` it is used only if it does not matter whose
-- it is. `_named` is the chat's id, if that may be a conversation's.
CREATE OR REPLACE FUNCTION find_request(_points json, _chat text, _named uuid, _is_identified boolean) RETURNS json
LANGUAGE plpgsql STABLE AS $$
DECLARE
    point record;
    found_id uuid;
BEGIN
    FOR point IN SELECT value ->> 'history' AS history, value ->> 'reply' AS reply, ordinality - 1 AS index
                 FROM json_array_elements(_points) WITH ORDINALITY LOOP
        WITH same AS (
            (SELECT r, id, conversation_id FROM chat_requests r
             WHERE history = point.history AND reply = point.reply AND chat = _chat ORDER BY id DESC LIMIT 50)
            UNION ALL
            SELECT r, (r).id, _named FROM (
                SELECT r FROM chat_requests r WHERE conversation_id = _named ORDER BY created_at DESC LIMIT 100) latest
            WHERE (r).history = point.history AND (r).reply = point.reply)
        SELECT id INTO found_id FROM same
        WHERE CASE WHEN _is_identified OR (SELECT count(DISTINCT conversation_id) FROM same) = 1 THEN true
                   ELSE is_only_text(conversation_id) END
        ORDER BY (next_request(r)).id IS NULL DESC, id DESC LIMIT 1;
        IF FOUND THEN
            RETURN json_build_object('id', found_id, 'index', point.index);
        END IF;
    END LOOP;
    RETURN NULL;
END $$;

-- The conversation that a chat's id names, by its own id or its external one.
CREATE OR REPLACE FUNCTION named_conversation(_tenant text, _chat text, _named uuid) RETURNS uuid LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT id FROM conversations WHERE id = _named AND tenant = _tenant),
                    (SELECT id FROM conversations WHERE tenant = _tenant AND external_id = nullif(_chat, '')));
END $$;

-- Whether `_text` quotes both sides of the last exchange in the chat that is named, or in one of the user's newest.
CREATE OR REPLACE FUNCTION quotes_chat(_tenant text, _chat text, _named uuid, _user text, _task text, _text text)
RETURNS json LANGUAGE sql STABLE AS $$
    SELECT to_json(EXISTS (
        SELECT FROM (
            SELECT named_conversation(_tenant, _chat, _named) AS id
            UNION ALL (SELECT id FROM conversations WHERE tenant = _tenant AND user_id = _user ORDER BY id DESC LIMIT 20)
            UNION ALL (SELECT id FROM conversations WHERE tenant = _tenant AND task = _task AND _user IS NULL
                       ORDER BY id DESC LIMIT 20)) c
        WHERE (SELECT count(DISTINCT role) = 2 FROM (
                   SELECT role, coalesce(nullif(m.text, ''), d.text) AS text FROM messages m
                   LEFT JOIN drafts d ON d.conversation_id = c.id AND version = draft_version
                   WHERE m.conversation_id = c.id AND role IN ('user', 'assistant')
                   ORDER BY exchange DESC, place DESC LIMIT 4) said
               WHERE strpos(_text, left(split_part(text, E'\n', 1), 60)) > 0 AND text <> '')))
$$;

-- All that a reply needs. `unseen` was written since the client's last reply, and the rest comes after `sequence`.
CREATE OR REPLACE FUNCTION request_view(r chat_requests, _is_repeat boolean) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF _is_repeat THEN -- Its turn may have led to others since.
        r.turn_id := coalesce((
            SELECT id FROM turns WHERE conversation_id = r.conversation_id AND exchange IS NOT NULL AND created_at > r.created_at
              AND created_at < coalesce((next_request(r)).created_at, 'infinity') ORDER BY exchange DESC, step DESC LIMIT 1),
            r.turn_id);
    END IF;
    RETURN (SELECT json_build_object(
        'id', r.id, 'conversation_id', c.id, 'turn_id', r.turn_id, 'skipped_turn_id', r.skipped_turn_id,
        'sequence', r.sequence, 'created_at', r.created_at, 'is_repeat', _is_repeat, 'language', c.language,
        'awaits_staff', behind_staff, 'is_held', (c.paused OR behind_staff) AND (SELECT status FROM turns WHERE id = r.turn_id) = 'queued',
        'unseen', CASE WHEN r.shown_from < r.created_at THEN ARRAY(
            SELECT json_build_object(
                'text', m.text,
                'draft', (SELECT draft_view(d) FROM drafts d WHERE conversation_id = c.id AND version = draft_version),
                'approval_id', (SELECT id FROM approvals a WHERE turn_id = m.turn_id AND status = 'pending' AND approver(a) = 'user'))
            FROM unseen_messages(r) m) ELSE '{}' END)
        FROM conversations c, awaits_staff(c.id) behind_staff WHERE id = r.conversation_id);
END $$;

CREATE OR REPLACE FUNCTION unseen_messages(r chat_requests) RETURNS SETOF messages LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT * FROM (SELECT * FROM messages WHERE conversation_id = r.conversation_id ORDER BY exchange DESC LIMIT 500) latest
    WHERE role IN ('assistant', 'agent') AND created_at > r.shown_from AND created_at < r.created_at ORDER BY created_at;
END $$;

-- The stored request that this one repeats. A retry repeats any recent one that its client may have missed.
-- A regeneration repeats only one that made a call, which a fork would make again.
CREATE OR REPLACE FUNCTION repeated_request(_request json, _regenerates boolean) RETURNS chat_requests
LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_retry boolean := _request ->> 'is_retry';
BEGIN
    RETURN (
        SELECT r FROM (SELECT r, id FROM chat_requests r WHERE request = _request ->> 'request' AND (is_retry OR _regenerates)
                       ORDER BY id DESC LIMIT 20) latest
        WHERE (is_retry AND (r).takes_retries AND coalesce((r).shown_until, now()) > now() - interval '15 minutes'
               AND ((r).shown_until IS NULL OR (next_request(r)).id IS NULL) AND (r).created_at > now() - interval '1 day')
           OR (_regenerates AND (_request -> 'messages' -> 0 IS NULL OR EXISTS (
               SELECT FROM approvals a WHERE conversation_id = (r).conversation_id
                 AND created_at BETWEEN (r).created_at AND coalesce((r).shown_until, 'infinity')
                 AND status NOT IN ('expired', 'superseded')
                 AND NOT (approver(a) = 'operator' AND (spec ->> 'idempotent')::boolean))))
        ORDER BY id DESC LIMIT 1);
END $$;

-- Stores the messages of the request `r`, and returns the turn that it is to wait for.
CREATE OR REPLACE FUNCTION append_chat_messages(_tenant text, r chat_requests, _messages jsonb, _queued_turns int) RETURNS uuid
LANGUAGE plpgsql AS $$
DECLARE
    message jsonb;
    unseen messages;
    answering uuid;
    must_wait boolean;
BEGIN
    IF _messages = '[]' THEN
        RETURN (SELECT id FROM turns WHERE conversation_id = r.conversation_id AND ended_at IS NULL AND exchange IS NOT NULL
                ORDER BY exchange DESC, step DESC LIMIT 1);
    ELSIF _messages -> 0 ->> 'max_unanswered' IS NOT NULL THEN
        PERFORM limit_unanswered(r.conversation_id, (_messages -> 0 ->> 'max_unanswered')::int);
    END IF;
    IF r.shown_from < r.created_at THEN
        SELECT * INTO unseen FROM unseen_messages(r) ORDER BY created_at DESC LIMIT 1;
        -- A call has led to a question or a proposal. A turn now would only replace that, before the user has seen it.
        SELECT calls > 0 AND (outcome = 'question' OR EXISTS (
            SELECT FROM approvals a WHERE turn_id = t.id AND status = 'pending' AND approver(a) = 'user' AND NOT background))
        INTO must_wait FROM turns t WHERE id = unseen.turn_id;
    END IF;
    FOR message IN SELECT jsonb_array_elements(_messages) LOOP
        answering := append_message(_tenant, r.conversation_id, message || jsonb_build_object(
            'reply', (message ->> 'reply')::boolean AND must_wait IS NOT true,
            'seen_until', CASE WHEN unseen.role IS NOT NULL THEN r.shown_from END), _queued_turns);
    END LOOP;
    RETURN answering;
END $$;

-- Finds, forks or creates the request's conversation, and stores its new messages there. `_request` is an
-- errandry.store.chats.ChatRequest, `_new` as for `add_conversation`, and `_history` as for `import_messages`.
CREATE OR REPLACE FUNCTION accept_request(_tenant text, _request json, _new json, _history jsonb, _queued_turns int)
RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    chat text := _request #>> '{chat,id}';
    by_token boolean := _request #>> '{chat,by_token}';
    has_import boolean := _history -> 'messages' -> 0 IS NOT NULL;
    named conversations;
    c conversations;
    earlier chat_requests;
    later chat_requests;
    repeated chat_requests;
    r chat_requests;
BEGIN
    -- A retry may arrive while its first try is being stored, and two requests of a new chat at once.
    PERFORM pg_advisory_xact_lock(hashtextextended(coalesce(_tenant || nullif(chat, ''), _request ->> 'request'), 0));
    IF chat <> '' THEN
        SELECT * INTO named FROM conversations WHERE id = named_conversation(_tenant, chat, (_request #>> '{chat,conversation_id}')::uuid);
        IF FOUND AND _new #>> '{user,id}' IS NOT NULL AND named.user_id IS DISTINCT FROM _new #>> '{user,id}' THEN
            PERFORM refuse('conversation_mismatch');
        END IF;
    END IF;
    SELECT * INTO earlier FROM chat_requests WHERE id = (_request ->> 'after')::uuid;
    IF earlier.id IS NULL AND (_request ->> 'after' IS NOT NULL OR (by_token AND named.id IS NULL)) THEN
        PERFORM refuse('conversation_not_found');
    END IF;
    c.id := coalesce(earlier.conversation_id, CASE WHEN (_request #>> '{chat,continues_named}')::boolean THEN named.id END);
    IF c.id IS NOT NULL THEN
        r.sequence := lock_own_conversation(_tenant, c.id, 'conversation_not_found');
        SELECT * INTO c FROM conversations WHERE id = c.id;
        IF c.task <> _new ->> 'task' THEN
            PERFORM refuse('task_mismatch');
        END IF;
        later := next_request(earlier);
    END IF;
    -- Only a chat's id tells a regenerated first message from a new chat that begins alike.
    repeated := repeated_request(_request, CASE
        WHEN c.id IS NULL THEN chat <> ''
        ELSE (chat <> '' OR _new #>> '{user,id}' IS NOT NULL) AND earlier.id IS NOT NULL AND (later.id IS NOT NULL OR has_import) END);
    IF repeated.id IS NOT NULL THEN
        RETURN json_build_object('conversation_id', repeated.conversation_id, 'answer', request_view(repeated, true));
    END IF;
    IF c.id IS NOT NULL AND (earlier.id IS NULL OR (by_token AND (later.id IS NOT NULL OR has_import))) THEN
        has_import := false; -- The stored conversation is the history.
        SELECT * INTO earlier FROM chat_requests WHERE conversation_id = c.id
        ORDER BY created_at DESC, shown_until DESC NULLS LAST LIMIT 1;
    ELSIF c.id IS NULL OR later.id IS NOT NULL OR has_import THEN
        IF _request -> 'messages' -> 0 IS NULL THEN
            PERFORM refuse('no_new_message');
        END IF;
        c.id := CASE WHEN c.id IS NULL THEN add_conversation(_tenant, _new) ELSE fork_conversation(
            c, coalesce(later.created_at, clock_timestamp()), coalesce(later.snapshot, snapshot_of(c)), _history -> 'file_limits') END;
        r.sequence := 0;
        IF has_import THEN
            PERFORM import_messages(_tenant, c.id, _history);
            PERFORM request_summary(c.id);
        END IF;
    END IF;
    IF chat <> '' AND chat IS DISTINCT FROM named.id::text AND c.id IS DISTINCT FROM named.id THEN
        -- The chat's id follows the branch that its user is on, so that the backend's messages reach them.
        UPDATE conversations SET external_id = NULL WHERE id = named.id;
        UPDATE conversations SET external_id = chat WHERE id = c.id;
    END IF;
    UPDATE conversations SET context = _request ->> 'context' WHERE id = c.id AND context IS DISTINCT FROM _request ->> 'context';
    SELECT * INTO c FROM conversations WHERE id = c.id;
    SELECT id_at(clock_timestamp()), c.id, chat, _request ->> 'request', true, _request ->> 'history', '', snapshot_of(c),
           clock_timestamp()
    INTO r.id, r.conversation_id, r.chat, r.request, r.takes_retries, r.history, r.reply, r.snapshot, r.created_at;
    r.shown_from := coalesce(CASE WHEN NOT has_import THEN earlier.shown_until END, r.created_at);
    r.skipped_turn_id := CASE WHEN earlier.shown_until IS NULL THEN earlier.turn_id END;
    r.turn_id := append_chat_messages(_tenant, r, (_request -> 'messages')::jsonb, _queued_turns);
    INSERT INTO chat_requests SELECT (r).*;
    RETURN effects(_tenant, c.id, r.sequence, request_view(r, false));
END $$;

-- Records the reply that was sent. A request that is answered again may get more text, and its client keeps both.
CREATE OR REPLACE FUNCTION finish_request(_id uuid, _reply text, _shown_until timestamptz) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    r chat_requests;
BEGIN
    UPDATE chat_requests SET reply = _reply, shown_until = _shown_until WHERE id = _id AND reply IN ('', _reply);
    IF NOT FOUND THEN
        SELECT * INTO r FROM chat_requests WHERE id = _id FOR KEY SHARE;
        SELECT id_at(clock_timestamp()), _reply, _shown_until INTO r.id, r.reply, r.shown_until;
        INSERT INTO chat_requests SELECT (r).* WHERE r.conversation_id IS NOT NULL;
    END IF;
    RETURN NULL;
END $$;
