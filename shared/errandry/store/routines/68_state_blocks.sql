-- A large state while its turn runs. Writing all of it at each step would cost the square of a walk's length.
-- Callers that write have locked the conversation's row.

-- Each of `_blocks` is {field, number, text}. One with no text is deleted.
CREATE OR REPLACE FUNCTION save_state_blocks(_conversation uuid, _blocks json) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    b state_blocks;
BEGIN
    FOR b IN SELECT * FROM json_populate_recordset(NULL::state_blocks, _blocks) LOOP
        IF b.text IS NULL THEN
            DELETE FROM state_blocks WHERE conversation_id = _conversation AND field = b.field AND number = b.number;
        ELSE
            INSERT INTO state_blocks VALUES (_conversation, b.field, b.number, b.text)
            ON CONFLICT (conversation_id, field, number) DO UPDATE SET text = excluded.text;
        END IF;
    END LOOP;
END $$;

-- Null if the conversation's row has the latest state.
CREATE OR REPLACE FUNCTION state_in_blocks(_conversation uuid) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT json_object_agg(field, value) FROM (
        SELECT field, string_agg(text, '' ORDER BY number)::json AS value FROM state_blocks
        WHERE conversation_id = _conversation GROUP BY field) fields);
END $$;

-- Moves the state back to the conversation's row. Every end of an llm worker's claim calls this.
CREATE OR REPLACE FUNCTION join_state_blocks(_conversation uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM state_blocks WHERE conversation_id = _conversation) THEN
        UPDATE conversations SET state = state_in_blocks(id) WHERE id = _conversation;
        DELETE FROM state_blocks WHERE conversation_id = _conversation;
    END IF;
END $$;
