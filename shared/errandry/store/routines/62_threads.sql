-- A conversation as its team's inbox shows it, and the failure and the rating that put it there.

-- These two return tables, so that Postgres inlines them in a search.
CREATE OR REPLACE FUNCTION last_words(_conversation uuid) RETURNS TABLE (role text, text text) LANGUAGE sql STABLE AS $$
    SELECT role, left(text, 200) FROM messages WHERE conversation_id = _conversation AND role <> 'tool' AND text <> ''
    ORDER BY exchange DESC, place DESC LIMIT 1
$$;

CREATE OR REPLACE FUNCTION draft_title(_conversation uuid, _task text) RETURNS TABLE (title text) LANGUAGE sql STABLE AS $$
    SELECT left(title, 200) FROM drafts WHERE conversation_id = _conversation AND task = _task ORDER BY version DESC LIMIT 1
$$;

-- The conversation's oldest call with `_status`, or null.
CREATE OR REPLACE FUNCTION thread_call(_conversation uuid, _status text) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT jsonb_build_object('approval_id', id, 'tool', tool, 'approver', approver(a), 'created_at', created_at)
            FROM approvals a WHERE conversation_id = _conversation AND status = _status ORDER BY created_at LIMIT 1);
END $$;

-- The gateway puts the title of `serving_version` in its place. A deleted task has none, since no search would find it.
CREATE OR REPLACE FUNCTION thread_view(c conversations) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
    causes jsonb := jsonb_build_object(
        'consent', thread_call(c.id, 'pending'),
        'unknown_outcome', thread_call(c.id, 'unknown'),
        'failed', (SELECT jsonb_build_object('turn_id', id, 'error', error, 'can_retry', NOT is_overtaken(t), 'created_at', ended_at)
                   FROM turns t WHERE id = c.failed_turn_id),
        'rated_down', (SELECT jsonb_build_object('turn_id', id, 'comment', left(comment, 200), 'created_at', rated_at)
                       FROM turns WHERE id = c.rated_down_turn_id));
    said record;
BEGIN
    SELECT * INTO said FROM last_words(c.id);
    RETURN conversation_summary(c) || causes || jsonb_build_object(
        'last_text', said.text, 'last_role', said.role,
        'draft_title', (SELECT title FROM draft_title(c.id, coalesce(c.current_task, c.task))),
        'reasons', ARRAY(SELECT reason FROM unnest('{consent, unknown_outcome, failed, rated_down, paused}'::text[]) reason
                         WHERE causes -> reason <> 'null' OR (reason = 'paused' AND c.paused)),
        'serving_version', CASE WHEN c.trial THEN c.task_version ELSE (
            SELECT version FROM tasks WHERE tenant IN ('', c.tenant) AND name = c.task AND NOT is_base
            ORDER BY tenant DESC LIMIT 1) END);
END $$;

-- `_failed`, if its message came after that of `t`. The retry of an earlier message does not answer it.
CREATE OR REPLACE FUNCTION later_failure(t turns, _failed uuid) RETURNS uuid LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT id FROM turns WHERE id = _failed AND exchange > t.exchange);
END $$;

-- `t` has failed, or is a retry. The caller has locked the conversation's row. A completed turn and a colleague's
-- message clear the failure themselves, in updates that they make anyway.
CREATE OR REPLACE FUNCTION set_failed_turn(t turns, _failed uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE conversations SET failed_turn_id = coalesce(later_failure(t, failed_turn_id), _failed) WHERE id = t.conversation_id;
END $$;

-- `t` has just been rated. If that takes back a rating down, an earlier one that is not done takes its place.
CREATE OR REPLACE FUNCTION note_rating(t turns) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE conversations c SET rated_down_turn_id = CASE WHEN t.rating = 'down' THEN t.id ELSE (
        SELECT id FROM turns
        WHERE conversation_id = c.id AND rating = 'down' AND rated_at > coalesce(c.ratings_done_at, '-infinity')
        ORDER BY rated_at DESC LIMIT 1) END
    WHERE id = t.conversation_id AND (t.rating = 'down' OR rated_down_turn_id = t.id);
END $$;

-- With `_turns`, a failure or a rating of any other turn stays: it has come since the caller looked.
CREATE OR REPLACE FUNCTION mark_thread_done(_tenant text, _conversation uuid, _turns uuid[]) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lock_own_conversation(_tenant, _conversation, 'conversation_not_found');
    UPDATE conversations SET failed_turn_id = NULL
    WHERE id = _conversation AND failed_turn_id = ANY (coalesce(_turns, ARRAY[failed_turn_id]));
    UPDATE conversations SET rated_down_turn_id = NULL, ratings_done_at = clock_timestamp()
    WHERE id = _conversation AND rated_down_turn_id = ANY (coalesce(_turns, ARRAY[rated_down_turn_id]));
    RETURN json_build_object('conversation_id', _conversation,
                             'answer', (SELECT thread_view(c) FROM conversations c WHERE id = _conversation));
END $$;
