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

-- Whether `_text` quotes both sides of the last exchange in the chat that is named, or else in one of the user's newest.
-- As in a transcript, each begins a line or follows a speaker's name.
CREATE OR REPLACE FUNCTION quotes_chat(_tenant text, _chat text, _named uuid, _user text, _task text, _text text)
RETURNS json LANGUAGE sql STABLE AS $$
    SELECT to_json(EXISTS (
        SELECT FROM (
            SELECT named_conversation(_tenant, _chat, _named) AS id
            UNION ALL (SELECT id FROM conversations WHERE tenant = _tenant AND user_id = _user AND _chat = ''
                       ORDER BY id DESC LIMIT 20)
            UNION ALL (SELECT id FROM conversations WHERE tenant = _tenant AND task = _task AND _user IS NULL AND _chat = ''
                       ORDER BY id DESC LIMIT 20)) c
        WHERE (SELECT count(DISTINCT role) = 2 FROM (
                   SELECT role, left(split_part(coalesce(nullif(m.text, ''), d.text), E'\n', 1), 60) AS start FROM messages m
                   LEFT JOIN drafts d ON d.conversation_id = c.id AND version = draft_version
                   WHERE m.conversation_id = c.id AND role IN ('user', 'assistant')
                   ORDER BY exchange DESC, place DESC LIMIT 4) said
               WHERE start <> '' AND strpos(_text, ': ' || start) + strpos(_text, E'\n' || start) > 0)))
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
    IF _is_repeat AND r.turn_id IS NULL THEN -- No events will be followed, so what has come since is unseen too.
        r.created_at := coalesce((next_request(r)).created_at, clock_timestamp());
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
    WHERE role IN ('assistant', 'agent') AND created_at > r.shown_from AND created_at < r.created_at
      AND (turn_id = r.skipped_turn_id) IS NOT true ORDER BY created_at;
END $$;

-- The stored request that this one repeats. A retry repeats any recent one that its client may have missed.
-- A regeneration repeats one that made a call, which a fork would make again, and any if the conversation `_stays`.
CREATE OR REPLACE FUNCTION repeated_request(_request json, _regenerates boolean, _stays boolean) RETURNS chat_requests
LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_retry boolean := _request ->> 'is_retry';
BEGIN
    RETURN (
        SELECT r FROM (SELECT r, id FROM chat_requests r WHERE request = _request ->> 'request' AND (is_retry OR _regenerates)
                       ORDER BY id DESC LIMIT 20) latest
        WHERE (is_retry AND (r).takes_retries AND coalesce((r).shown_until, now()) > now() - interval '15 minutes'
               AND ((r).shown_until IS NULL OR (next_request(r)).id IS NULL) AND (r).created_at > now() - interval '1 day')
           OR (_regenerates AND (_stays OR _request -> 'messages' -> 0 IS NULL OR EXISTS (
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

-- Stores the request that follows `earlier` in a conversation, with its messages. The caller has locked that row.
CREATE OR REPLACE FUNCTION add_request(_tenant text, _conversation uuid, _request json, earlier chat_requests,
                                       _queued_turns int) RETURNS chat_requests LANGUAGE plpgsql AS $$
DECLARE
    r chat_requests;
BEGIN
    UPDATE conversations SET context = _request ->> 'context'
    WHERE id = _conversation AND context IS DISTINCT FROM _request ->> 'context';
    SELECT id_at(clock_timestamp()), id, _request #>> '{chat,id}', _request ->> 'request', true, _request ->> 'history', '',
           last_sequence(id), snapshot_of(c), clock_timestamp()
    INTO r.id, r.conversation_id, r.chat, r.request, r.takes_retries, r.history, r.reply, r.sequence, r.snapshot, r.created_at
    FROM conversations c WHERE id = _conversation;
    -- After a broken reply, what it was to begin with is shown again, unless the client has some of it.
    r.shown_from := coalesce(earlier.shown_until, CASE WHEN NOT (_request ->> 'has_reply')::boolean THEN earlier.shown_from END,
                             r.created_at);
    r.skipped_turn_id := CASE WHEN earlier.shown_until IS NULL THEN earlier.turn_id END;
    r.turn_id := append_chat_messages(_tenant, r, (_request -> 'messages')::jsonb, _queued_turns);
    INSERT INTO chat_requests SELECT (r).*;
    RETURN r;
END $$;

-- Forks `c` before the request `later`, or else as it stands. A client that names a conversation by its own id may
-- name the fork next, so with `_is_named` the fork gets the last requests too.
CREATE OR REPLACE FUNCTION fork_chat(c conversations, later chat_requests, _is_named boolean, _file_limits jsonb)
RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
    until timestamptz := coalesce(later.created_at, clock_timestamp());
    fork uuid := fork_conversation(c, until, coalesce(later.snapshot, snapshot_of(c)), _file_limits);
BEGIN
    INSERT INTO chat_requests (conversation_id, chat, request, takes_retries, history, reply, sequence, shown_from,
                               shown_until, snapshot, created_at)
    SELECT fork, fork, '', false, history, reply, 0, shown_from, shown_until, snapshot, created_at FROM chat_requests
    WHERE conversation_id = c.id AND created_at < until AND _is_named ORDER BY created_at DESC LIMIT 100;
    RETURN fork;
END $$;

-- Finds, forks or creates the request's conversation, and stores its new messages there. `_request` is an
-- errandry.store.chats.ChatRequest, `_new` as for `add_conversation`, and `_history` as for `import_rows`, with `file_limits`.
CREATE OR REPLACE FUNCTION accept_request(_tenant text, _request json, _new json, _history jsonb, _queued_turns int)
RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    chat text := _request #>> '{chat,id}';
    asker text := _request #>> '{chat,user_id}';
    has_import boolean := _history -> 'messages' -> 0 IS NOT NULL;
    named conversations;
    c conversations;
    earlier chat_requests;
    later chat_requests;
    r chat_requests;
    branches boolean; -- The history does not end where `c` stands.
    stays boolean; -- A token has one conversation, and a colleague who has paused one is writing there.
    target uuid;
BEGIN
    -- A retry may arrive while its first try is being stored, and two requests of a new chat at once.
    PERFORM pg_advisory_xact_lock(hashtextextended(coalesce(_tenant || nullif(chat, ''), _request ->> 'request'), 0));
    SELECT * INTO named FROM conversations
    WHERE chat <> '' AND id = named_conversation(_tenant, chat, (_request #>> '{chat,conversation_id}')::uuid);
    IF FOUND AND asker IS NOT NULL AND named.user_id IS DISTINCT FROM asker THEN
        PERFORM refuse('conversation_mismatch');
    END IF;
    SELECT * INTO earlier FROM chat_requests
    WHERE id = (_request ->> 'after')::uuid AND (conversation_id = named.id OR named.paused IS NOT true);
    target := coalesce(earlier.conversation_id,
                       CASE WHEN (_request #>> '{chat,continues_named}')::boolean OR named.paused THEN named.id END);
    IF target IS NOT NULL OR _request ->> 'after' IS NOT NULL OR (_request #>> '{chat,by_token}')::boolean THEN
        PERFORM lock_own_conversation(_tenant, target, 'conversation_not_found');
        SELECT * INTO c FROM conversations WHERE id = target;
        IF c.task <> _new ->> 'task' THEN
            PERFORM refuse('task_mismatch');
        END IF;
        later := next_request(earlier);
    END IF;
    branches := earlier.id IS NOT NULL AND (later.id IS NOT NULL OR has_import);
    stays := (_request #>> '{chat,by_token}')::boolean OR c.paused IS true;
    -- Only a chat's id tells a regenerated first message from a new chat that begins alike.
    r := repeated_request(_request, (branches AND (chat <> '' OR asker IS NOT NULL)) OR (c.id IS NULL AND chat <> ''), stays);
    IF r.id IS NOT NULL THEN
        RETURN json_build_object('conversation_id', r.conversation_id, 'answer', request_view(r, true));
    ELSIF c.id IS NULL OR (branches AND NOT stays) THEN
        IF _request -> 'messages' -> 0 IS NULL THEN
            PERFORM refuse('no_new_message');
        END IF;
        target := CASE WHEN c.id IS NULL THEN add_conversation(_tenant, _new)
                       ELSE fork_chat(c, later, chat = named.id::text, _history -> 'file_limits') END;
        IF has_import THEN
            PERFORM import_rows(_tenant, target, NULL, _history, _history -> 'file_limits', last_exchange(target));
            PERFORM request_summary(target);
            earlier := NULL;
        END IF;
    ELSIF earlier.id IS NULL OR branches THEN -- The stored conversation is the history.
        SELECT * INTO earlier FROM chat_requests WHERE conversation_id = c.id
        ORDER BY created_at DESC, shown_until DESC NULLS LAST LIMIT 1;
    END IF;
    IF chat <> '' AND chat IS DISTINCT FROM named.id::text AND target IS DISTINCT FROM named.id THEN
        -- The chat's id follows the branch that its user is on, so that the backend's messages reach them.
        UPDATE conversations SET external_id = NULL WHERE id = named.id;
        UPDATE conversations SET external_id = chat WHERE id = target;
    END IF;
    r := add_request(_tenant, target, _request, earlier, _queued_turns);
    RETURN effects(_tenant, target, r.sequence, (request_view(r, false)::jsonb || jsonb_build_object('left', ARRAY(
        SELECT DISTINCT conversation_id FROM approvals
        WHERE conversation_id IN (c.id, named.id) AND conversation_id <> target AND status = 'pending')))::json);
END $$;

-- The user has gone on in another branch, which supersedes this one's proposal as a message would.
CREATE OR REPLACE FUNCTION leave_branch(_tenant text, _conversation uuid) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_conversation(_conversation);
BEGIN
    IF since IS NULL THEN
        RETURN NULL;
    END IF;
    PERFORM drop_pending_approval(_conversation);
    PERFORM advance(_conversation);
    RETURN effects(_tenant, _conversation, since, NULL);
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
