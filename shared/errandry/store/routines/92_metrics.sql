-- What /metrics and `errandry status` show. The cost grows with unfinished work, not with history.

-- `usage` gains rows every day, so its closed days are added to `counters`, where 'folded_days' counts them.
CREATE OR REPLACE FUNCTION first_unfolded_day() RETURNS date LANGUAGE sql STABLE AS $$
    SELECT date '2000-01-01' + coalesce(sum(count), 0)::int FROM counters WHERE name = 'folded_days'
$$;

CREATE OR REPLACE FUNCTION unfolded_usage(_before date) RETURNS TABLE (name text, label text, count bigint)
LANGUAGE sql STABLE AS $$
    SELECT metric.name, u.model, sum(metric.count)::bigint
    FROM tenants, LATERAL (
        SELECT * FROM usage WHERE tenant = tenants.name AND day >= (SELECT first_unfolded_day()) AND day < _before
        OFFSET 0) u, -- OFFSET keeps this one short index scan for each tenant.
        LATERAL (VALUES ('calls', calls), ('input_tokens', input_tokens), ('output_tokens', output_tokens)) metric (name, count)
    GROUP BY 1, 2
$$;

-- Yesterday is not folded yet: a transaction that began before midnight may still add to it.
CREATE OR REPLACE FUNCTION fold_usage() RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('fold usage', 0));
    IF first_unfolded_day() < today() - 1 THEN
        PERFORM add_count(name, label, count) FROM unfolded_usage(today() - 1);
        PERFORM add_count('folded_days', '', today() - 1 - first_unfolded_day());
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION metrics() RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN json_build_object(
        'roles', (SELECT json_object_agg(name, to_jsonb(alive) || to_jsonb(work))
                  FROM unnest(ARRAY['llm', 'parser', 'tools', 'files', 'upkeep']) name, LATERAL (
            SELECT count(*) AS workers, coalesce(sum(slots), 0) AS slots, coalesce(sum(busy), 0) AS busy
            FROM workers WHERE role = name AND alive_until > now()) alive, LATERAL (
            SELECT count(*) FILTER (WHERE ready_at <= now()) AS backlog,
                   count(*) FILTER (WHERE ready_at > now()) AS backing_off,
                   greatest(extract(epoch FROM now() - min(ready_at))::double precision, 0) AS oldest_s
            FROM (SELECT ready_at FROM jobs WHERE stage = 'waiting' AND role = name AND NOT low_priority
                  UNION ALL SELECT ready_at FROM jobs WHERE stage = 'notified' AND role = name AND NOT low_priority) unclaimed) work),
        'queued_turns', (SELECT coalesce(sum(count), 0) FROM counters WHERE name = 'backlog'),
        'low_priority_jobs', (SELECT count(*) FROM jobs WHERE low_priority),
        'pending_approvals', (SELECT count(*) FROM approvals WHERE status = 'pending'),
        'webhooks', (SELECT to_json(undelivered) FROM (
            SELECT count(*) AS pending, greatest(extract(epoch FROM now() - min(queued_at))::double precision, 0) AS oldest_s,
                   greatest(extract(epoch FROM now() - min(due_at))::double precision, 0) AS lag_s
            FROM deliveries WHERE status = 'pending' AND webhook_id IN (SELECT id FROM webhooks)) undelivered),
        'bounds', duration_bounds(),
        'counters', (SELECT coalesce(json_agg(sums), '[]') FROM (
            SELECT name, label, sum(count) AS count, sum(total) AS total
            FROM (SELECT * FROM counters WHERE name NOT IN ('backlog', 'file_bytes', 'folded_days')
                  UNION ALL SELECT *, 0 FROM unfolded_usage('infinity')) parts
            GROUP BY name, label ORDER BY name, label) sums));
END $$;
