-- Going back to an earlier version of a draft.

-- Copies a version as its task's next one, unless it is that task's latest. The caller has locked the conversation's row.
CREATE OR REPLACE FUNCTION restore_version(_conversation uuid, _version int, _by_token boolean) RETURNS drafts
LANGUAGE plpgsql AS $$
DECLARE
    d drafts;
BEGIN
    SELECT * INTO STRICT d FROM drafts WHERE conversation_id = _conversation AND version = _version;
    IF NOT EXISTS (SELECT FROM drafts WHERE conversation_id = _conversation AND task = d.task AND version > _version) THEN
        RETURN d;
    END IF;
    -- An assistant puts aside the state of each task that it is not serving.
    IF _by_token AND (
        SELECT (CASE WHEN d.task = coalesce(c.current_task, c.task) THEN c.state ELSE k.state END ->> 'locked')::boolean
        FROM conversations c LEFT JOIN conversation_tasks k ON k.conversation_id = c.id AND k.task = d.task
        WHERE c.id = _conversation) THEN
        PERFORM refuse('draft_locked');
    END IF;
    -- A turn that comes first would write over it. One that waits for a call in the background has no place yet.
    IF EXISTS (SELECT FROM turns WHERE conversation_id = _conversation AND ended_at IS NULL AND exchange IS NOT NULL) THEN
        PERFORM refuse('conversation_busy');
    END IF;
    d.version := (SELECT max(version) + 1 FROM drafts WHERE conversation_id = _conversation);
    d.created_at := clock_timestamp();
    INSERT INTO drafts SELECT d.*;
    UPDATE conversations SET updated_at = now() WHERE id = _conversation;
    PERFORM emit(_conversation, NULL, 'draft.completed', draft_view(d));
    RETURN d;
END $$;

CREATE OR REPLACE FUNCTION restore_draft(_tenant text, _conversation uuid, _version int, _base_version int,
                                         _by_token boolean) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_own_conversation(_tenant, _conversation, 'conversation_not_found');
    d drafts := current_draft(_conversation);
BEGIN
    IF NOT EXISTS (SELECT FROM drafts WHERE conversation_id = _conversation AND task = d.task AND version = _version) THEN
        PERFORM refuse('draft_not_found');
    ELSIF d.version <> _base_version THEN
        PERFORM refuse('stale_draft');
    END IF;
    d := restore_version(_conversation, _version, _by_token);
    RETURN effects(_tenant, _conversation, since, draft_view(d)::json);
END $$;
