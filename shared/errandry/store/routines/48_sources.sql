-- Which sources a draft cites. No model says what it wrote from, so this goes by the order of events and by shared words.

-- A text's distinct numbers and words of four letters or more. In Chinese, Japanese and Korean, two characters are a word.
CREATE OR REPLACE FUNCTION words_of(_text text) RETURNS SETOF text LANGUAGE sql IMMUTABLE AS $$
    SELECT DISTINCT word[1]
    FROM regexp_matches(lower(left(_text, 20000)), '[a-z\u00c0-\u1fff]{4,}|[0-9]{2,}|[\u3040-\ud7af]{2}', 'g') word
$$;

-- Whether half of the words of the shorter text are in the other.
CREATE OR REPLACE FUNCTION share_words(_one text, _other text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(2 * nullif(count(one || other), 0) >= least(count(one), count(other)), false)
    FROM words_of(_one) one FULL JOIN words_of(_other) other ON one = other
$$;

-- Whether a turn's draft is a new version of the `_earlier` one, and not a text on another subject.
CREATE OR REPLACE FUNCTION is_revision(t turns, _earlier drafts, _title text, _text text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce(coalesce(_title, _earlier.title) = _earlier.title, false)
        OR EXISTS (SELECT FROM messages WHERE conversation_id = t.conversation_id AND exchange = t.exchange AND place = 0
                   AND action <> 'start')
        OR share_words(_earlier.text, _text);
END $$;

-- The calls that a turn's draft was written from. They are those since the last reply that asked for nothing, within 20
-- exchanges. One of the five calls before that reply counts too, if the draft has the words of its result.
CREATE OR REPLACE FUNCTION calls_behind(t turns, _text text) RETURNS SETOF approvals LANGUAGE plpgsql STABLE AS $$
DECLARE
    closed int := (SELECT coalesce(max(exchange), 0) FROM turns
                   WHERE conversation_id = t.conversation_id AND exchange BETWEEN t.exchange - 20 AND t.exchange - 1
                     AND task = t.task AND outcome IN ('message', 'draft'));
    compared int := 0;
    result record;
    a approvals;
BEGIN
    FOR result IN
        SELECT exchange, call FROM messages
        WHERE conversation_id = t.conversation_id AND exchange BETWEEN t.exchange - 20 AND t.exchange AND status = 'succeeded'
        ORDER BY exchange DESC, place DESC
    LOOP
        SELECT * INTO a FROM approvals WHERE id = (result.call ->> 'id')::uuid;
        CONTINUE WHEN NOT FOUND OR a.sources = '[]' OR a.task <> t.task;
        IF result.exchange <= closed THEN
            compared := compared + 1;
            EXIT WHEN compared > 5;
            CONTINUE WHEN NOT share_words(a.result, _text);
        END IF;
        RETURN NEXT a;
    END LOOP;
END $$;

-- The latest calls of the turn's task that have sources. With `=` for BETWEEN, the planner may walk back through all
-- tenants' calls by id.
CREATE OR REPLACE FUNCTION latest_lookups(t turns, _count int) RETURNS SETOF approvals LANGUAGE sql STABLE AS $$
    SELECT * FROM approvals
    WHERE conversation_id BETWEEN t.conversation_id AND t.conversation_id AND sources <> '[]' AND coalesce(task, t.task) = t.task
    ORDER BY conversation_id DESC, id DESC LIMIT _count
$$;

-- The sources of a turn's draft, each once, oldest first. A tree's draft cites the calls of its own walk.
CREATE OR REPLACE FUNCTION draft_sources(t turns, _earlier drafts, _title text, _text text, _passages jsonb)
RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    latest approvals;
    path json;
    lists jsonb[] := '{}';
BEGIN
    SELECT * INTO latest FROM latest_lookups(t, 1);
    IF latest.proposed_by = 'tree' THEN
        SELECT coalesce(state -> 'path', '[]') INTO path FROM conversations WHERE id = t.conversation_id;
        lists := ARRAY(
            SELECT sources FROM latest_lookups(t, json_array_length(path))
            WHERE (node, result) IN (SELECT value ->> 'node', value ->> 'answer' FROM json_array_elements(path))
            ORDER BY id);
    ELSE
        IF coalesce(_earlier.sources, '[]') <> '[]' AND is_revision(t, _earlier, _title, _text) THEN
            lists := ARRAY[_earlier.sources];
        END IF;
        IF latest.id IS NOT NULL THEN
            lists := lists || ARRAY(SELECT sources FROM calls_behind(t, _text) ORDER BY id);
        END IF;
    END IF;
    IF lists = '{}' AND _passages IS NULL THEN
        RETURN '[]';
    END IF;
    RETURN (SELECT coalesce(jsonb_agg(source ORDER BY first), '[]') FROM (
        SELECT source, min(ARRAY[list_place, place]) AS first
        FROM unnest(array_append(lists, _passages)) WITH ORDINALITY l (list, list_place),
             jsonb_array_elements(list) WITH ORDINALITY s (source, place)
        GROUP BY source ORDER BY first DESC LIMIT 200) newest);
END $$;
