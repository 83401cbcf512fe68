-- Counters: the backlog, the deployment's metrics, and usage.

-- Never call this for each of many rows: each update of a row in one transaction is slower than the one before.
CREATE OR REPLACE FUNCTION add_count(_name text, _label text, _count bigint DEFAULT 1, _total double precision DEFAULT 0)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE counters SET count = count + _count, total = total + _total
    WHERE ctid = (SELECT ctid FROM counters WHERE name = _name AND label = _label LIMIT 1 FOR UPDATE SKIP LOCKED);
    IF NOT FOUND THEN
        INSERT INTO counters VALUES (_name, _label, _count, _total);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION duration_bounds() RETURNS double precision[] LANGUAGE sql IMMUTABLE AS $$
    SELECT '{0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900}'::double precision[]
$$;

-- A histogram's label for a duration: its bucket's upper bound in seconds.
CREATE OR REPLACE FUNCTION duration_label(_seconds double precision) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce((duration_bounds())[width_bucket(_seconds, duration_bounds()) + 1]::text, '+Inf')
$$;

-- One observation of a histogram.
CREATE OR REPLACE FUNCTION count_duration(_name text, _duration interval) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    seconds double precision := extract(epoch FROM _duration);
BEGIN
    IF seconds IS NOT NULL THEN
        PERFORM add_count(_name, duration_label(seconds), 1, seconds);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION backlog(_tenant text) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(sum(count), 0) FROM counters WHERE name = 'backlog' AND label = _tenant);
END $$;

CREATE OR REPLACE FUNCTION today() RETURNS date LANGUAGE sql STABLE AS $$
    SELECT (now() AT TIME ZONE 'UTC')::date
$$;

-- Returns the tokens left in today's budget, or null if the tenant has no budget.
CREATE OR REPLACE FUNCTION tokens_left(_tenant text) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT tokens_per_day - (SELECT coalesce(sum(input_tokens + output_tokens), 0) FROM usage
                                     WHERE tenant = _tenant AND day = today())
            FROM tenants WHERE name = _tenant AND tokens_per_day IS NOT NULL);
END $$;

-- Returns how many turns the remaining budget can pay for at once, at 4,000 tokens each or today's mean per call if
-- that is more. A turn's cost is known only at its end, so a whole backlog could otherwise start with one token left.
-- Null if there is no budget, or none left: then each turn fails as it starts.
CREATE OR REPLACE FUNCTION affordable_turns(_tenant text) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
    tokens bigint := tokens_left(_tenant);
BEGIN
    RETURN (SELECT ceil(tokens / greatest(sum(input_tokens + output_tokens) / nullif(sum(calls), 0), 4000))
            FROM usage WHERE tenant = _tenant AND day = today() HAVING tokens > 0);
END $$;

-- Reads what errandry.llm.session.ModelSession.spent gives. The token counts are null if no call used any.
CREATE OR REPLACE FUNCTION usage_of(_spent jsonb) RETURNS usage LANGUAGE sql STABLE AS $$
    SELECT jsonb_populate_record(NULL::usage, '{"calls": 0, "cached_input_tokens": 0, "cache_write_input_tokens": 0}' || _spent)
$$;

CREATE OR REPLACE FUNCTION add_usage(_tenant text, _task text, _model text, u usage) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF u.calls = 0 THEN
        RETURN;
    END IF;
    u.input_tokens := coalesce(u.input_tokens, 0);
    u.output_tokens := coalesce(u.output_tokens, 0);
    UPDATE usage
    SET calls = calls + u.calls, input_tokens = input_tokens + u.input_tokens, output_tokens = output_tokens + u.output_tokens,
        cached_input_tokens = cached_input_tokens + u.cached_input_tokens,
        cache_write_input_tokens = cache_write_input_tokens + u.cache_write_input_tokens, cost = cost + u.cost
    WHERE ctid = (SELECT ctid FROM usage WHERE tenant = _tenant AND day = today() AND task = _task AND model = _model
                  AND currency IS NOT DISTINCT FROM u.currency LIMIT 1 FOR UPDATE SKIP LOCKED);
    IF NOT FOUND THEN
        SELECT _tenant, today(), _task, _model INTO u.tenant, u.day, u.task, u.model;
        INSERT INTO usage SELECT u.*;
    END IF;
END $$;

-- For the model calls of a job that is no turn.
CREATE OR REPLACE FUNCTION record_usage(_tenant text, _task text, _model text, _spent jsonb) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM add_usage(_tenant, _task, _model, usage_of(_spent));
    RETURN NULL;
END $$;

-- Adds to a turn's usage. Its cost is known only while every call that used tokens had prices, in one currency.
CREATE OR REPLACE FUNCTION with_usage(t turns, u usage) RETURNS turns LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF u.input_tokens IS NOT NULL THEN
        t.cost := CASE WHEN t.input_tokens IS NULL THEN u.cost WHEN t.currency = u.currency THEN t.cost + u.cost END;
        t.currency := CASE WHEN t.cost IS NOT NULL THEN u.currency END;
        t.input_tokens := coalesce(t.input_tokens, 0) + u.input_tokens;
        t.output_tokens := coalesce(t.output_tokens, 0) + u.output_tokens;
        t.cached_input_tokens := t.cached_input_tokens + u.cached_input_tokens;
        t.cache_write_input_tokens := t.cache_write_input_tokens + u.cache_write_input_tokens;
    END IF;
    RETURN t;
END $$;
