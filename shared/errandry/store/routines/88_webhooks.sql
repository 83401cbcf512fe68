-- Webhooks. A delivery is a row that commits with its event, so each event is sent at least once.

-- A backend must not write to a customer over a trial. So of a trial's events it gets only the calls that it has to run.
CREATE OR REPLACE FUNCTION queue_deliveries(_webhook uuid, _types text[], _conversation uuid, _since int) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO deliveries (webhook_id, conversation_id, sequence, type)
    SELECT _webhook, _conversation, sequence, data ->> 'type' FROM events
    WHERE conversation_id = _conversation AND sequence > _since AND (_types IS NULL OR data ->> 'type' = ANY (_types))
      AND (NOT data ? 'trial' OR data @> '{"type": "tool.started", "run_by": "caller"}')
    ORDER BY sequence;
END $$;

CREATE OR REPLACE FUNCTION webhook_view(w webhooks) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object('id', w.id, 'url', w.url, 'types', w.types, 'created_at', w.created_at)
$$;

CREATE OR REPLACE FUNCTION delivery_view(d deliveries) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object(
        'id', d.id, 'conversation_id', d.conversation_id, 'sequence', d.sequence, 'type', d.type, 'status', d.status,
        'tries', d.tries, 'last_result', d.last_result, 'created_at', d.created_at,
        'next_try_at', CASE WHEN d.status = 'pending' THEN d.due_at END)
$$;

-- Returns only the id: an answer stored under an Idempotency-Key may outlive the webhook.
CREATE OR REPLACE FUNCTION create_webhook(_tenant text, _url text, _types text[], _secret text) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    w webhooks;
BEGIN
    PERFORM FROM tenants WHERE name = _tenant FOR NO KEY UPDATE;
    IF (SELECT count(*) FROM webhooks WHERE tenant = _tenant) >= 20 THEN
        PERFORM refuse('too_many_webhooks');
    END IF;
    INSERT INTO webhooks (tenant, url, types, secret) VALUES (_tenant, _url, _types, _secret) RETURNING * INTO w;
    RETURN json_build_object('answer', w.id);
END $$;

-- A change that is committed at the same moment may still queue a delivery. Nothing sends or counts that one.
CREATE OR REPLACE FUNCTION delete_webhook(_tenant text, _webhook uuid) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM webhooks WHERE id = _webhook AND tenant = _tenant;
    IF NOT FOUND THEN
        PERFORM refuse('webhook_not_found');
    END IF;
    DELETE FROM deliveries WHERE webhook_id = _webhook AND status = 'pending';
    RETURN NULL;
END $$;

-- Queues `_delivery` again whatever its status, or all failed deliveries if it is null. Each gets another day of tries.
CREATE OR REPLACE FUNCTION replay_deliveries(_webhook uuid, _delivery uuid) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    replayed int;
BEGIN
    UPDATE deliveries SET status = 'pending', tries = 0, due_at = now(), queued_at = now()
    WHERE webhook_id = _webhook AND id = ANY (CASE WHEN _delivery IS NOT NULL THEN ARRAY[_delivery]
        ELSE ARRAY(SELECT id FROM deliveries WHERE webhook_id = _webhook AND status = 'failed') END);
    GET DIAGNOSTICS replayed = ROW_COUNT;
    IF replayed = 0 AND _delivery IS NOT NULL THEN
        PERFORM refuse('delivery_not_found');
    END IF;
    RETURN json_build_object('answer', json_build_object('replayed', replayed));
END $$;

-- Takes up to `_each` due deliveries for every endpoint, less those that the worker is `_sending` to it already.
-- Taking a delivery only postpones its due time, so it is sent again if the worker dies.
CREATE OR REPLACE FUNCTION take_deliveries(_each int, _sending jsonb, _lease_s double precision) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    taken json;
BEGIN
    WITH due AS (
        UPDATE deliveries SET due_at = now() + make_interval(secs => _lease_s), tries = tries + 1
        WHERE id = ANY (ARRAY(
            SELECT d.id FROM webhooks w, LATERAL (
                SELECT id FROM deliveries WHERE webhook_id = w.id AND status = 'pending' AND due_at <= now()
                ORDER BY due_at LIMIT _each - coalesce((_sending ->> w.id::text)::int, 0) FOR UPDATE SKIP LOCKED) d))
        RETURNING *)
    SELECT json_agg(json_build_object('id', due.id, 'webhook_id', w.id, 'url', w.url, 'secret', w.secret, 'event', (
        SELECT data FROM events WHERE conversation_id = due.conversation_id AND sequence = due.sequence)) ORDER BY due.id)
    INTO taken FROM due JOIN webhooks w ON w.id = due.webhook_id;
    RETURN taken;
END $$;

-- A try that fails is repeated after 2 s, then three times as long each time, up to an hour, for a day.
CREATE OR REPLACE FUNCTION record_delivery(_delivery uuid, _delivered boolean, _result text) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE deliveries SET last_result = _result,
        status = CASE WHEN _delivered THEN 'delivered' WHEN queued_at < now() - interval '1 day' THEN 'failed' ELSE status END,
        due_at = now() + make_interval(secs => least(2 * 3 ^ least(tries - 1, 10), 3600) * (0.75 + random() / 4))
    WHERE id = _delivery AND status = 'pending';
    RETURN NULL;
END $$;
