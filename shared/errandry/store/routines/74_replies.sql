-- A stored reply, which a parser reads and then commits or rejects. Under a lost claim, both return null.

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
