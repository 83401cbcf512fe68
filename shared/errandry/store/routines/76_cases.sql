-- A tenant's saved cases. `_name`, `_text` and `_content` are an errandry.evaluation.saved.SavedCase.
-- An answer may be stored under an Idempotency-Key, so it holds only an id, and none of a user's words.

CREATE OR REPLACE FUNCTION lock_cases(_tenant text) RETURNS void LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock(hashtextextended('cases of ' || _tenant, 0))
$$;

CREATE OR REPLACE FUNCTION case_view(c cases) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_build_object('id', c.id, 'task', c.task, 'name', c.name, 'content', c.content, 'text', c.text,
                             'revision', c.revision, 'conversation_id', c.conversation_id, 'updated_at', c.updated_at)
$$;

-- Refuses if a task's cases, with this one, would have a name twice or be too many. The caller has locked them.
CREATE OR REPLACE FUNCTION check_room_for_case(c cases) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM cases WHERE (tenant, task, name) = (c.tenant, c.task, c.name) AND id IS DISTINCT FROM c.id) THEN
        PERFORM refuse('case_exists');
    ELSIF (SELECT count(*) >= 2000 OR count(*) FILTER (WHERE task = c.task) >= 200
                  OR sum(size) FILTER (WHERE task = c.task) + c.size > 2000000
           FROM cases WHERE tenant = c.tenant AND id IS DISTINCT FROM c.id) THEN
        PERFORM refuse('too_many_cases');
    END IF;
END $$;

CREATE OR REPLACE FUNCTION with_case(c cases, _name text, _text text, _content json) RETURNS cases
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    SELECT _name, _text, _content, greatest(octet_length(_text), octet_length(_content::text))
    INTO c.name, c.text, c.content, c.size;
    RETURN c;
END $$;

-- A case that is made from `_conversation` is deleted with it, unless that is a trial: those words are the author's own,
-- and an editor deletes its trials as it goes. But a trial in the name of a real user may have found that user's drafts,
-- so its case goes with that user's latest conversation.
CREATE OR REPLACE FUNCTION add_case(_tenant text, _task text, _name text, _text text, _content json, _conversation uuid)
RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    c cases := with_case(NULL, _name, _text, _content);
BEGIN
    PERFORM lock_cases(_tenant);
    SELECT _tenant, _task INTO c.tenant, c.task;
    IF _conversation IS NOT NULL THEN
        SELECT CASE WHEN NOT trial THEN id ELSE (
            SELECT id FROM conversations WHERE tenant = _tenant AND user_id = source.user_id AND NOT trial
            ORDER BY id DESC LIMIT 1 FOR KEY SHARE) END INTO c.conversation_id
        FROM conversations source WHERE id = _conversation AND tenant = _tenant FOR KEY SHARE;
        IF NOT FOUND THEN
            PERFORM refuse('turn_not_found');
        END IF;
    END IF;
    PERFORM check_room_for_case(c);
    INSERT INTO cases (tenant, task, name, text, content, size, conversation_id)
    VALUES (_tenant, _task, c.name, c.text, c.content, c.size, c.conversation_id) RETURNING id INTO c.id;
    RETURN json_build_object('conversation_id', c.conversation_id, 'answer', c.id);
END $$;

CREATE OR REPLACE FUNCTION update_case(_tenant text, _case uuid, _base_revision int, _name text, _text text, _content json)
RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    c cases;
BEGIN
    PERFORM lock_cases(_tenant);
    SELECT * INTO c FROM cases WHERE id = _case AND tenant = _tenant FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        PERFORM refuse('case_not_found');
    ELSIF c.revision <> _base_revision THEN
        PERFORM refuse('stale_case');
    END IF;
    c := with_case(c, _name, _text, _content);
    PERFORM check_room_for_case(c);
    UPDATE cases SET name = c.name, text = c.text, content = c.content, size = c.size, revision = revision + 1, updated_at = now()
    WHERE id = _case;
    RETURN json_build_object('answer', _case);
END $$;
