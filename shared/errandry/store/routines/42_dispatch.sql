-- Which jobs get a wakeup. A backlog stays in Postgres: each of a tenant's queues has only a few wakeups in Celery's,
-- and each claim makes room for the next. So tenants take turns, and so do one tenant's models and tools.

-- The time at which a wakeup is sent again if no worker has taken its job.
CREATE OR REPLACE FUNCTION notify_again_at() RETURNS timestamptz LANGUAGE sql VOLATILE AS $$
    SELECT clock_timestamp() + interval '2 seconds'
$$;

-- A wakeup names its job's kind, unless that is the one that its role takes for granted.
CREATE OR REPLACE FUNCTION wakeup_of(j jobs) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object('role', j.role, 'id', j.subject) || CASE
        WHEN j.queue = 'resumed' AND j.role = 'llm' THEN '{"first": true}'
        WHEN j.kind IN ('turn', 'call') THEN '{}'
        ELSE jsonb_build_object('options', jsonb_build_object('kind', j.kind)) END
$$;

-- The first job of each of the tenant's queues, if it is due. Costs one index lookup for each queue.
CREATE OR REPLACE FUNCTION due_heads(_tenant text) RETURNS jobs[] LANGUAGE plpgsql AS $$
DECLARE
    head jobs;
    heads jobs[] := '{}';
BEGIN
    SELECT * INTO head FROM jobs WHERE tenant = _tenant AND stage = 'waiting'
    ORDER BY role, low_priority, kind, queue, due_at LIMIT 1;
    WHILE FOUND LOOP
        IF head.due_at <= clock_timestamp() THEN
            heads := heads || head;
        END IF;
        SELECT * INTO head FROM jobs
        WHERE tenant = _tenant AND stage = 'waiting'
          AND (role, low_priority, kind, queue) > (head.role, head.low_priority, head.kind, head.queue)
        ORDER BY role, low_priority, kind, queue, due_at LIMIT 1;
    END LOOP;
    RETURN heads;
END $$;

-- How many jobs of `head`'s queue are at one of the `_stages`.
CREATE OR REPLACE FUNCTION count_in_queue(head jobs, _stages text[]) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT count(*) FROM jobs
            WHERE stage <> 'waiting' AND stage = ANY (_stages) AND tenant = head.tenant AND role = head.role
              AND low_priority = head.low_priority AND kind = head.kind AND queue = head.queue);
END $$;

-- Whether another tenant waits for `head`'s tool with no call of it under way, and is to go first.
CREATE OR REPLACE FUNCTION keeps_another_out(head jobs, _has_calls boolean) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM jobs WHERE stage = 'waiting' AND role = 'tools' AND queue = head.queue AND tenant <> head.tenant
          AND due_at < CASE WHEN _has_calls THEN now() ELSE head.due_at END
          AND tenant NOT IN (SELECT tenant FROM jobs WHERE stage <> 'waiting' AND role = 'tools' AND queue = head.queue));
END $$;

-- How many calls `head`'s queue may have under way. A tool may hang, so a queue has no more slots than it leaves free:
-- half of them if it is alone, and a third beside another like it. A tenant's tools together leave an eighth, and so do
-- all tenants' calls of one tool.
CREATE OR REPLACE FUNCTION most_calls(head jobs, _all_slots bigint) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
    most bigint := greatest(_all_slots * 7 / 8, 1);
    busy record;
BEGIN
    SELECT count(*) AS calls, count(*) FILTER (WHERE tenant = head.tenant AND queue = head.queue) AS own,
           count(*) FILTER (WHERE tenant = head.tenant) AS of_tenant, count(*) FILTER (WHERE queue = head.queue) AS of_tool
    INTO busy FROM jobs WHERE stage IN ('notified', 'claimed') AND role = 'tools';
    -- A call that ends would otherwise always hand the tool's last slot to its own tenant's next.
    IF busy.of_tool = most - 1 AND busy.of_tool > 0 AND keeps_another_out(head, busy.own > 0) THEN
        RETURN busy.own;
    END IF;
    RETURN least(greatest((_all_slots - busy.calls + busy.own) / 2, 1), most + busy.own - greatest(busy.of_tenant, busy.of_tool));
END $$;

-- How many more wakeups `head`'s queue may have. Null is no limit.
CREATE OR REPLACE FUNCTION room_in_queue(head jobs) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
    all_slots bigint;
    most_notified bigint;
    most_under_way bigint;
    notified bigint := count_in_queue(head, '{notified}');
BEGIN
    IF head.queue = 'resumed' THEN
        RETURN NULL;
    END IF;
    -- A worker takes wakeups one by one, so a few for each keep it busy during the round trips from a claim to the next
    -- wakeup. More would only make others wait, so the tenants that have wakeups share that number.
    SELECT sum(slots), sum(least(slots / 4, 16)) INTO all_slots, most_notified
    FROM workers WHERE role = head.role AND alive_until > now();
    IF head.role = 'files' THEN
        most_under_way := greatest(all_slots / CASE WHEN head.low_priority THEN 16 ELSE 8 END, 1);
    ELSIF head.role = 'tools' AND all_slots > 0 THEN
        most_under_way := most_calls(head, all_slots);
    ELSIF head.low_priority THEN
        most_under_way := 2;
    ELSIF starts_with(head.queue, 'retry ') THEN -- A model that hangs must leave slots for the others.
        most_under_way := greatest(all_slots * 3 / 4, 1);
        most_notified := most_notified / 4;
    END IF;
    IF notified > 0 AND most_notified > 4 THEN
        SELECT most_notified / count(*) INTO most_notified FROM (
            SELECT DISTINCT tenant FROM jobs WHERE stage = 'notified' AND role = head.role LIMIT most_notified / 4) busy;
    END IF;
    RETURN least(greatest(CASE WHEN notified > 0 THEN most_notified END, 4) - notified,
                 CASE WHEN most_under_way IS NOT NULL THEN most_under_way - count_in_queue(head, '{notified, claimed}') END);
END $$;

-- How many more turns the tenant's `concurrent_turns` and budget let start. Null is no limit.
CREATE OR REPLACE FUNCTION room_for_turns(_tenant text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    cap bigint;
BEGIN
    SELECT concurrent_turns INTO cap FROM tenants
    WHERE name = _tenant AND (concurrent_turns IS NOT NULL OR tokens_per_day IS NOT NULL) FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    RETURN least(cap, affordable_turns(_tenant)) - (
        SELECT count(*) FROM jobs WHERE stage IN ('notified', 'claimed') AND tenant = _tenant AND role = 'llm' AND kind = 'turn');
END $$;

-- Marks the tenant's next jobs as notified, and returns their wakeups. A summary or a case starts only while no
-- turn is due.
CREATE OR REPLACE FUNCTION dispatch(_tenant text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    heads jobs[] := due_heads(_tenant);
    moment timestamptz := clock_timestamp();
    wakeups jsonb := '[]';
    turn_is_due boolean := false;
    room bigint;
    head jobs;
    job jobs;
BEGIN
    IF cardinality(heads) > 1 THEN -- Under a tenant's cap the first queue takes all the room, so each must come first at times.
        heads := ARRAY(SELECT h FROM unnest(heads) h ORDER BY low_priority, queue <> 'resumed', random());
    END IF;
    FOREACH head IN ARRAY heads LOOP
        CONTINUE WHEN head.kind IN ('summary', 'cases') AND turn_is_due;
        room := room_in_queue(head);
        IF head.kind = 'turn' THEN
            turn_is_due := true;
            room := CASE WHEN room <= 0 THEN 0 ELSE least(room, room_for_turns(_tenant)) END;
        END IF;
        CONTINUE WHEN room <= 0;
        FOR job IN
            SELECT * FROM jobs
            WHERE tenant = _tenant AND role = head.role AND low_priority = head.low_priority AND kind = head.kind
              AND queue = head.queue AND stage = 'waiting' AND due_at <= moment
            ORDER BY due_at LIMIT room FOR UPDATE SKIP LOCKED
        LOOP
            UPDATE jobs SET stage = 'notified', due_at = notify_again_at() WHERE subject = job.subject;
            wakeups := wakeups || wakeup_of(job);
        END LOOP;
    END LOOP;
    RETURN wakeups;
END $$;

-- The effects of a change that has no events. The tenants' rows are locked in the order given.
CREATE OR REPLACE FUNCTION notify_waiting(_tenants text[]) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    RETURN json_build_object('wakeups', ARRAY(SELECT jsonb_array_elements(dispatch(tenant)) FROM unnest(_tenants) tenant));
END $$;
