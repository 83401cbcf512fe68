-- Running figures: the backlog, the deployment's metrics, and usage.

CREATE OR REPLACE FUNCTION tally(_name text, _label text, _count bigint DEFAULT 1, _total double precision DEFAULT 0)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tallies SET count = count + _count, total = total + _total
    WHERE ctid = (SELECT ctid FROM tallies WHERE name = _name AND label = _label LIMIT 1 FOR UPDATE SKIP LOCKED);
    IF NOT FOUND THEN
        INSERT INTO tallies VALUES (_name, _label, _count, _total);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION duration_bounds() RETURNS double precision[] LANGUAGE sql IMMUTABLE AS $$
    SELECT '{0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900}'::double precision[]
$$;

-- One observation of a histogram, labelled with its bucket's upper bound in seconds.
CREATE OR REPLACE FUNCTION tally_duration(_name text, _duration interval) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    bounds CONSTANT double precision[] := duration_bounds();
    seconds double precision := extract(epoch FROM _duration);
BEGIN
    IF seconds IS NOT NULL THEN
        PERFORM tally(_name, coalesce(bounds[width_bucket(seconds, bounds) + 1]::text, '+Inf'), 1, seconds);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION backlog(_tenant text) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(sum(count), 0) FROM tallies WHERE name = 'backlog' AND label = _tenant);
END $$;

CREATE OR REPLACE FUNCTION today() RETURNS date LANGUAGE sql STABLE AS $$
    SELECT (now() AT TIME ZONE 'UTC')::date
$$;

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
