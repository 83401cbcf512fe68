-- The failure and the rating that put a conversation in its team's inbox. Callers have locked the conversation's row.
-- A completed turn and a colleague's message also clear the failure, in updates that they make anyway.

CREATE OR REPLACE FUNCTION set_failed_turn(_conversation uuid, _turn uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE conversations SET failed_turn_id = _turn WHERE id = _conversation AND failed_turn_id IS DISTINCT FROM _turn;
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
    RETURN json_build_object('conversation_id', _conversation, 'answer', true);
END $$;
