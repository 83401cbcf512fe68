-- Counters: the backlog, the deployment's metrics, and usage.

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

-- One observation of a histogram, labelled with its bucket's upper bound in seconds.
CREATE OR REPLACE FUNCTION count_duration(_name text, _duration interval) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    bounds CONSTANT double precision[] := duration_bounds();
    seconds double precision := extract(epoch FROM _duration);
BEGIN
    IF seconds IS NOT NULL THEN
        PERFORM add_count(_name, coalesce(bounds[width_bucket(seconds, bounds) + 1]::text, '+Inf'), 1, seconds);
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

CREATE OR REPLACE FUNCTION add_usage(_tenant text, _task text, _model text, _calls int, _input bigint, _output bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE usage
    SET calls = calls + _calls, input_tokens = input_tokens + _input, output_tokens = output_tokens + _output
    WHERE ctid = (SELECT ctid FROM usage WHERE tenant = _tenant AND day = today() AND task = _task AND model = _model
                  LIMIT 1 FOR UPDATE SKIP LOCKED);
    IF NOT FOUND THEN
        INSERT INTO usage VALUES (_tenant, today(), _task, _model, _calls, _input, _output);
    END IF;
END $$;
