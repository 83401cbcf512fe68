-- The steps of every change: lock the conversation's row, change rows and emit events, then return the effects.

-- Rolls the change back. The gateway knows each code's status and wording.
CREATE OR REPLACE FUNCTION refuse(_code text, _retry_after double precision DEFAULT NULL) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = 'ER000', MESSAGE = _code, HINT = coalesce(ceil(_retry_after)::text, '');
END $$;

CREATE OR REPLACE FUNCTION last_sequence(_conversation uuid) RETURNS int LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT sequence FROM events WHERE conversation_id = _conversation ORDER BY sequence DESC LIMIT 1), 0);
END $$;

-- Locks the conversation's row. Returns its last event's sequence, or null if the conversation does not exist.
-- After the timeout, `Database` frees the connection and sends the statement again.
CREATE OR REPLACE FUNCTION lock_conversation(_conversation uuid) RETURNS int LANGUAGE plpgsql SET lock_timeout = '20ms' AS $$
BEGIN
    PERFORM FROM conversations WHERE id = _conversation FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    RETURN last_sequence(_conversation);
END $$;

-- `lock_conversation` for a tenant. Refuses with the code `_missing` if the tenant has no such conversation.
CREATE OR REPLACE FUNCTION lock_own_conversation(_tenant text, _conversation uuid, _missing text) RETURNS int
LANGUAGE plpgsql SET lock_timeout = '20ms' AS $$
BEGIN
    PERFORM FROM conversations WHERE id = _conversation AND tenant = _tenant FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        PERFORM refuse(_missing);
    END IF;
    RETURN last_sequence(_conversation);
END $$;

-- Locks what a job belongs to: its conversation, its document or its run of cases. Returns as `lock_conversation` does.
CREATE OR REPLACE FUNCTION lock_job(_subject uuid) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    RETURN coalesce(lock_conversation((SELECT conversation_id FROM jobs WHERE subject = _subject)),
                    (SELECT lock_document(collection_id, name) FROM files WHERE id = _subject AND collection_id IS NOT NULL),
                    lock_case_run(_subject));
END $$;

-- `lock_job` for a worker. Returns null unless `_claim` is still the job's current claim.
CREATE OR REPLACE FUNCTION lock_claim(_subject uuid, _role text, _claim bigint) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_job(_subject);
BEGIN
    RETURN (SELECT since FROM jobs WHERE subject = _subject AND role = _role AND claim = _claim);
END $$;

-- An event's `task` is its turn's. Without a turn, or before an assistant has chosen, it is the conversation's.
CREATE OR REPLACE FUNCTION emit(_conversation uuid, _turn uuid, _type text, _fields jsonb) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    next_sequence int := last_sequence(_conversation) + 1;
BEGIN
    INSERT INTO events
    SELECT _conversation, next_sequence,
           jsonb_build_object('message_metadata', t.message_metadata,
                              'task', CASE WHEN t.task_version IS NULL THEN coalesce(t.task, c.task) ELSE t.task END)
           || _fields || CASE WHEN c.trial THEN '{"trial": true}'::jsonb ELSE '{}' END
           || jsonb_build_object('type', _type, 'conversation_id', _conversation, 'turn_id', _turn,
                                 'sequence', next_sequence, 'created_at', clock_timestamp(),
                                 'external_id', external_id, 'user_id', user_id, 'metadata', metadata)
    FROM conversations c LEFT JOIN turns t ON t.id = _turn WHERE c.id = _conversation;
    RETURN next_sequence;
END $$;

-- Queues the events after `_since` for the tenant's webhooks. Returns the answer, and the events and wakeups that the
-- caller must publish after the commit. Of thousands of events, readers find most in Postgres once they see the gap.
CREATE OR REPLACE FUNCTION effects(_tenant text, _conversation uuid, _since int, _answer json) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM queue_deliveries(id, types, _conversation, _since) FROM webhooks WHERE tenant = _tenant;
    RETURN json_build_object(
        'answer', _answer,
        'conversation_id', _conversation,
        'events', (SELECT json_agg(data ORDER BY sequence) FROM events
                   WHERE conversation_id = _conversation AND sequence > _since
                     AND (sequence <= _since + 500 OR sequence = (SELECT last_sequence(_conversation)))),
        'wakeups', dispatch(_tenant));
END $$;

CREATE OR REPLACE FUNCTION lock_idempotency_key(_scope bytea) RETURNS void LANGUAGE plpgsql SET lock_timeout = '20ms' AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended(_scope::text, 0));
END $$;

-- A request with an Idempotency-Key runs as coalesce(find_stored_answer(...), store_answer(..., change(...))). That is
-- one statement, so the key commits with its effect, and a paused gateway holds no lock.
CREATE OR REPLACE FUNCTION find_stored_answer(_scope bytea, _request bytea) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    earlier idempotency_keys;
BEGIN
    PERFORM lock_idempotency_key(_scope);
    SELECT * INTO earlier FROM idempotency_keys WHERE scope = _scope;
    IF NOT FOUND THEN
        RETURN NULL;
    ELSIF earlier.expires_at <= now() THEN
        DELETE FROM idempotency_keys WHERE scope = _scope;
        RETURN NULL;
    ELSIF earlier.request <> _request THEN
        PERFORM refuse('idempotency_key_reused');
    END IF;
    RETURN json_build_object('answer', earlier.answer);
END $$;

CREATE OR REPLACE FUNCTION store_answer(_scope bytea, _request bytea, _effects json) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO idempotency_keys (scope, request, answer, conversation_id)
    VALUES (_scope, _request, _effects -> 'answer', (_effects ->> 'conversation_id')::uuid);
    RETURN _effects;
END $$;
