-- A conversation's summary. It is written by a job of the kind 'summary', whose subject is the conversation.

-- Has the summary looked at, if the task wants one. The job decides whether enough is new to call the model.
CREATE OR REPLACE FUNCTION request_summary(_conversation uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM add_job('summary', 'llm', c.tenant, c.id, c.id,
                    (SELECT given_up_at + interval '15 minutes' FROM summaries WHERE conversation_id = c.id))
    FROM conversations c JOIN task_versions v ON v.version = c.task_version WHERE c.id = _conversation AND v.summarize;
END $$;

-- Stores an imported conversation's summary, if it has one, and has the rest of its history summarised.
CREATE OR REPLACE FUNCTION import_summary(_conversation uuid, _summary jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO summaries (conversation_id, parts, last_exchange)
    SELECT _conversation, _summary -> 'parts', (_summary ->> 'last_exchange')::int WHERE _summary IS NOT NULL;
    PERFORM request_summary(_conversation);
END $$;

-- The last exchange that can gain no more text, through a turn, a turn's retry, a call's result or a transcript.
CREATE OR REPLACE FUNCTION last_settled_exchange(_conversation uuid) RETURNS int LANGUAGE plpgsql STABLE AS $$
DECLARE
    latest int := last_exchange(_conversation);
BEGIN
    RETURN least(
        latest,
        (SELECT min(exchange) - 1 FROM messages m JOIN files f ON f.id = ANY (file_ids)
         WHERE m.conversation_id = _conversation AND file_ids IS NOT NULL AND f.conversation_id = _conversation AND f.status = 'processing'),
        (SELECT min(exchange) - 1 FROM turns WHERE conversation_id = _conversation AND ended_at IS NULL),
        (SELECT CASE status WHEN 'failed' THEN latest - 1 END FROM turns
         WHERE conversation_id = _conversation AND exchange = latest ORDER BY step DESC LIMIT 1),
        (SELECT min(exchange - 1) FROM approvals
         WHERE conversation_id = _conversation AND status IN ('pending', 'approved', 'running') AND NOT detached));
END $$;

-- Returns the claim, the summary, and the exchanges after it: whole ones, until they pass the task's entry in `_tokens`.
-- A summary leaves the last tenth of the tenant's budget to turns.
CREATE OR REPLACE FUNCTION claim_summary(_conversation uuid, _lease_s double precision, _tokens jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_conversation(_conversation);
    won bigint := CASE WHEN since IS NOT NULL THEN claim_job(_conversation, 'llm', _lease_s) END;
    c conversations;
    v task_versions;
    summary json := summary_of(_conversation);
    room int;
    newest int;
    message record;
BEGIN
    IF won IS NULL THEN
        RETURN NULL;
    END IF;
    SELECT * INTO c FROM conversations WHERE id = _conversation;
    SELECT * INTO v FROM task_versions WHERE version = c.task_version;
    IF NOT v.summarize THEN
        DELETE FROM jobs WHERE subject = c.id;
        RETURN notify_waiting(ARRAY[c.tenant]);
    ELSIF NOT has_spare_tokens(c.tenant) THEN
        PERFORM release_job(c.id, 'llm', 3600);
        RETURN notify_waiting(ARRAY[c.tenant]);
    END IF;
    room := history_tokens(v, _tokens);
    FOR message IN
        SELECT exchange, least_tokens(m) AS tokens FROM messages m
        WHERE conversation_id = c.id AND exchange > (summary ->> 'last_exchange')::int ORDER BY exchange, place
    LOOP
        newest := message.exchange;
        room := room - message.tokens;
        EXIT WHEN room < 0;
    END LOOP;
    RETURN effects(c.tenant, c.id, since, (
        SELECT json_build_object(
            'claim', won, 'failures', failures, 'is_last_try', is_last_try(j), 'tenant', c.tenant, 'task', c.task,
            'task_version', c.task_version, 'user', c.user_profile, 'inputs', c.inputs, 'language', c.language,
            'facts', c.facts, 'context', c.context, 'draft', draft_of(c.id),
            'tools', (SELECT json_agg(spec) FROM tools WHERE name = ANY (v.tool_names)),
            'summary', summary, 'is_behind', room < 0, 'settled', last_settled_exchange(c.id),
            'history', coalesce(entries_of(c.id, (summary ->> 'last_exchange')::int + 1, newest), '[]'))
        FROM jobs j WHERE subject = c.id));
END $$;

-- Stores the new summary, unless `_parts` is null. The job goes on while the summary is behind.
CREATE OR REPLACE FUNCTION finish_summary(_conversation uuid, _claim bigint, _parts jsonb, _last_exchange int) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    IF lock_claim(_conversation, 'llm', _claim) IS NULL THEN
        RETURN NULL;
    ELSIF _parts IS NOT NULL THEN
        INSERT INTO summaries (conversation_id, parts, last_exchange) VALUES (_conversation, _parts, _last_exchange)
        ON CONFLICT (conversation_id) DO UPDATE SET parts = _parts, last_exchange = _last_exchange, given_up_at = NULL;
        PERFORM add_count('summaries', 'stored');
    END IF;
    PERFORM finish_job(_conversation, _parts IS NOT NULL AND _last_exchange < last_settled_exchange(_conversation));
    RETURN notify_waiting(ARRAY[(SELECT tenant FROM conversations WHERE id = _conversation)]);
END $$;

-- Answers whether the job was given up. The summary then stays as it is, until a later message asks for it again.
CREATE OR REPLACE FUNCTION fail_summary(_conversation uuid, _claim bigint, _retry_after_s double precision) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_claim(_conversation, 'llm', _claim);
    is_given_up boolean;
BEGIN
    IF since IS NULL THEN
        RETURN NULL;
    END IF;
    is_given_up := NOT retry_job(_conversation, _retry_after_s);
    IF is_given_up THEN
        INSERT INTO summaries (conversation_id, given_up_at) VALUES (_conversation, now())
        ON CONFLICT (conversation_id) DO UPDATE SET given_up_at = now();
    END IF;
    PERFORM add_count('summaries', CASE WHEN is_given_up THEN 'given_up' ELSE 'retried' END);
    RETURN effects((SELECT tenant FROM conversations WHERE id = _conversation), _conversation, since, to_json(is_given_up));
END $$;
