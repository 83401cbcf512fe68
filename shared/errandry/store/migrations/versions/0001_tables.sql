-- Ids sort by the time of their making (UUID version 7), so lists page by id and indexes grow at one end.
CREATE FUNCTION id_at(_time timestamptz) RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
    microseconds bigint := extract(epoch FROM _time) * 1000000;
BEGIN
    RETURN lpad(to_hex(microseconds / 1000), 12, '0') || to_hex(28672 + mod(microseconds, 1000) * 4096 / 1000)
        || right(replace(gen_random_uuid()::text, '-', ''), 16);
END $$;

CREATE TABLE tenants (
    name text PRIMARY KEY CHECK (name <> ''),
    messages_per_minute int CHECK (messages_per_minute > 0),
    concurrent_turns int CHECK (concurrent_turns > 0),
    queued_turns int CHECK (queued_turns > 0),
    tokens_per_day bigint CHECK (tokens_per_day > 0),
    -- When the messages accepted so far will have been paid for, at the tenant's rate.
    rate_paid_at timestamptz NOT NULL DEFAULT '2000-01-01Z'
);
INSERT INTO tenants (name) VALUES ('default');

CREATE TABLE api_keys (
    id uuid PRIMARY KEY DEFAULT id_at(clock_timestamp()),
    tenant text NOT NULL REFERENCES tenants,
    name text NOT NULL,
    hash bytea NOT NULL UNIQUE,
    scopes text[] NOT NULL CHECK (scopes <@ ARRAY['use', 'tasks', 'admin']),
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);

-- Columns are json, not jsonb, wherever the order of keys reaches a prompt.
CREATE TABLE task_versions (
    version text PRIMARY KEY,
    document json NOT NULL,
    tool_names text[] NOT NULL,
    history_exchanges int NOT NULL
);

CREATE TABLE tasks (
    tenant text NOT NULL, -- '' for the tasks folder, which every tenant sees
    name text NOT NULL,
    version text NOT NULL REFERENCES task_versions,
    file text,
    PRIMARY KEY (tenant, name),
    CHECK ((tenant = '') = (file IS NOT NULL))
);

CREATE TABLE tools (
    name text PRIMARY KEY,
    spec json NOT NULL
);

CREATE TABLE conversations (
    id uuid PRIMARY KEY DEFAULT id_at(clock_timestamp()),
    tenant text NOT NULL REFERENCES tenants,
    external_id text,
    task text NOT NULL,
    task_version text NOT NULL REFERENCES task_versions,
    user_id text,
    user_profile jsonb NOT NULL,
    inputs json NOT NULL,
    metadata jsonb NOT NULL,
    language text,
    state json NOT NULL DEFAULT '{}', -- the strategy's: facts collected, or a tree's walk
    trusted_tools jsonb NOT NULL DEFAULT '{}', -- name -> {fingerprint, by}, approved for the whole conversation
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 85);
CREATE INDEX conversations_by_tenant ON conversations (tenant, id);
CREATE INDEX conversations_by_task ON conversations (tenant, task, id);
CREATE INDEX conversations_by_user ON conversations (tenant, user_id, id) WHERE user_id IS NOT NULL;
CREATE UNIQUE INDEX conversations_by_external_id ON conversations (tenant, external_id) WHERE external_id IS NOT NULL;

CREATE TABLE tokens (
    hash bytea PRIMARY KEY,
    conversation_id uuid NOT NULL REFERENCES conversations ON DELETE CASCADE,
    key_id uuid REFERENCES api_keys,
    access text NOT NULL CHECK (access IN ('read', 'use')),
    expires_at timestamptz NOT NULL
);
CREATE INDEX tokens_by_conversation ON tokens (conversation_id);
CREATE INDEX tokens_by_expiry ON tokens (expires_at);

-- An exchange is a user's message and all that it causes. Its turns are steps 0, 1, ...: follow-ups and retries.
CREATE TABLE turns (
    id uuid PRIMARY KEY DEFAULT id_at(clock_timestamp()),
    conversation_id uuid NOT NULL REFERENCES conversations ON DELETE CASCADE,
    tenant text NOT NULL,
    exchange int NOT NULL,
    step int NOT NULL,
    retry_of uuid,
    status text NOT NULL DEFAULT 'queued',
    outcome text,
    attempt int NOT NULL DEFAULT 0,
    lost_attempts int NOT NULL DEFAULT 0,
    stream int, -- the sequence of the event that opened the current attempt
    notes jsonb NOT NULL DEFAULT '{}', -- what one attempt leaves for the next
    model text,
    input_tokens bigint,
    output_tokens bigint,
    partial jsonb,
    error jsonb,
    trace text,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    started_at timestamptz,
    first_token_at timestamptz,
    ended_at timestamptz,
    UNIQUE (conversation_id, exchange, step),
    CONSTRAINT turn_fits_status CHECK (CASE status
        WHEN 'queued' THEN started_at IS NULL AND ended_at IS NULL
        WHEN 'running' THEN stream IS NOT NULL AND ended_at IS NULL
        WHEN 'completed' THEN ended_at IS NOT NULL AND outcome IS NOT NULL
        WHEN 'failed' THEN ended_at IS NOT NULL AND error IS NOT NULL
        WHEN 'cancelled' THEN ended_at IS NOT NULL
        ELSE false END)
) WITH (fillfactor = 85);
CREATE INDEX turns_open ON turns (conversation_id, exchange, step) WHERE ended_at IS NULL;
CREATE INDEX turns_by_tenant ON turns (tenant, id);
CREATE INDEX turns_by_status ON turns (tenant, status, id) WHERE status <> 'completed';

CREATE SEQUENCE claims;

CREATE TABLE attempts (
    turn_id uuid NOT NULL REFERENCES turns ON DELETE CASCADE,
    claim bigint NOT NULL,
    number int NOT NULL,
    model text NOT NULL,
    calls text NOT NULL, -- JSON; text spares Postgres from parsing every prompt
    reply text NOT NULL,
    finish text,
    state json,
    error jsonb,
    ended_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (turn_id, claim)
);

-- Step N's cause (a user's message or a tool's result) has place 2N, and its reply 2N + 1.
CREATE TABLE messages (
    conversation_id uuid NOT NULL REFERENCES conversations ON DELETE CASCADE,
    exchange int NOT NULL,
    place int NOT NULL,
    role text NOT NULL CHECK (role IN ('user', 'assistant', 'tool')),
    text text NOT NULL,
    turn_id uuid,
    action text,
    transcribed boolean NOT NULL DEFAULT false,
    call jsonb, -- {id, name, arguments}
    status text,
    draft_version int,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (conversation_id, exchange, place)
);

CREATE TABLE drafts (
    conversation_id uuid NOT NULL REFERENCES conversations ON DELETE CASCADE,
    version int NOT NULL,
    title text,
    text text NOT NULL,
    author text NOT NULL CHECK (author IN ('assistant', 'user')),
    sources jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (conversation_id, version)
);

CREATE TABLE approvals (
    id uuid PRIMARY KEY DEFAULT id_at(clock_timestamp()),
    conversation_id uuid NOT NULL REFERENCES conversations ON DELETE CASCADE,
    tenant text NOT NULL,
    turn_id uuid NOT NULL UNIQUE,
    exchange int NOT NULL,
    step int NOT NULL,
    tool text NOT NULL,
    spec json NOT NULL, -- the tool as it was when proposed
    proposed_arguments jsonb NOT NULL,
    arguments jsonb NOT NULL,
    explanation text NOT NULL,
    status text NOT NULL DEFAULT 'pending' CHECK (status IN
        ('pending', 'approved', 'running', 'succeeded', 'failed', 'unknown', 'denied', 'expired', 'superseded')),
    expires_at timestamptz NOT NULL,
    decided_by text,
    decided_at timestamptz,
    reason text,
    next_turn_id uuid,
    tries int NOT NULL DEFAULT 0,
    result text,
    sources jsonb NOT NULL DEFAULT '[]',
    settled_by text,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    CONSTRAINT decided_by_somebody CHECK (
        (status IN ('pending', 'expired', 'superseded')) = (decided_by IS NULL AND next_turn_id IS NULL)),
    CONSTRAINT sent_at_most_once CHECK (tries <= CASE WHEN (spec ->> 'idempotent')::boolean THEN 3 ELSE 1 END)
);
CREATE UNIQUE INDEX approvals_pending ON approvals (conversation_id) WHERE status = 'pending';
CREATE INDEX approvals_by_expiry ON approvals (expires_at) WHERE status = 'pending';
CREATE INDEX approvals_by_conversation ON approvals (conversation_id, exchange);
CREATE INDEX approvals_with_sources ON approvals (conversation_id, id) WHERE sources <> '[]';
CREATE INDEX approvals_by_tenant ON approvals (tenant, id);
CREATE INDEX approvals_by_status ON approvals (tenant, status, id);

CREATE TABLE events (
    conversation_id uuid NOT NULL REFERENCES conversations ON DELETE CASCADE,
    sequence int NOT NULL,
    data jsonb NOT NULL,
    PRIMARY KEY (conversation_id, sequence)
);

CREATE TABLE webhooks (
    id uuid PRIMARY KEY DEFAULT id_at(clock_timestamp()),
    tenant text NOT NULL REFERENCES tenants,
    url text NOT NULL,
    secret text NOT NULL,
    types text[],
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX webhooks_by_tenant ON webhooks (tenant, id);

CREATE TABLE deliveries (
    id uuid PRIMARY KEY DEFAULT id_at(clock_timestamp()),
    webhook_id uuid NOT NULL, -- no foreign key: deleting an endpoint must not hold up, or fail, a turn
    conversation_id uuid NOT NULL REFERENCES conversations ON DELETE CASCADE,
    sequence int NOT NULL,
    type text NOT NULL,
    status text NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'delivered', 'failed')),
    tries int NOT NULL DEFAULT 0,
    last_result text,
    due_at timestamptz NOT NULL DEFAULT now(),
    queued_at timestamptz NOT NULL DEFAULT now(), -- a replay sets it anew
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX deliveries_due ON deliveries (webhook_id, due_at) WHERE status = 'pending';
CREATE INDEX deliveries_by_webhook ON deliveries (webhook_id, id);
CREATE INDEX deliveries_undelivered ON deliveries (webhook_id, status, id) WHERE status <> 'delivered';
CREATE INDEX deliveries_by_conversation ON deliveries (conversation_id);

-- All unfinished work, and nothing else. The key is what makes a conversation do one thing at a time.
CREATE TABLE jobs (
    conversation_id uuid PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    tenant text NOT NULL,
    role text NOT NULL CHECK (role IN ('llm', 'parser', 'tools', 'caller')),
    subject uuid NOT NULL UNIQUE, -- a turn, or for tools and caller an approval
    stage text NOT NULL DEFAULT 'waiting' CHECK (stage IN ('waiting', 'rung', 'claimed')),
    -- waiting: when it may be rung. rung: when to ring again. claimed: when the claim lapses.
    due_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    ready_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    claim bigint,
    checkpoints int NOT NULL DEFAULT 0,
    permit text -- the capped model that this claim may call
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_truncate = false);
CREATE INDEX jobs_waiting ON jobs (tenant, role, due_at) WHERE stage = 'waiting';
CREATE INDEX jobs_under_way ON jobs (stage, tenant, role) WHERE stage <> 'waiting';
CREATE INDEX jobs_by_permit ON jobs (permit) WHERE permit IS NOT NULL;

CREATE TABLE workers (
    id text PRIMARY KEY,
    role text NOT NULL,
    slots int NOT NULL,
    busy int NOT NULL,
    alive_until timestamptz NOT NULL
);

CREATE TABLE idempotency_keys (
    scope bytea PRIMARY KEY, -- a hash of the tenant, the path and the key
    request bytea NOT NULL,
    answer json NOT NULL,
    conversation_id uuid REFERENCES conversations ON DELETE CASCADE,
    expires_at timestamptz NOT NULL DEFAULT now() + interval '24 hours'
);
CREATE INDEX idempotency_keys_by_expiry ON idempotency_keys (expires_at);
CREATE INDEX idempotency_keys_by_conversation ON idempotency_keys (conversation_id);

-- In these two, a figure is the sum of its rows: a writer that finds them all locked adds one, and never waits.
CREATE TABLE tallies (
    name text NOT NULL,
    label text NOT NULL,
    count bigint NOT NULL,
    total double precision NOT NULL
) WITH (fillfactor = 20);
CREATE INDEX tallies_by_name ON tallies (name, label);

CREATE TABLE usage (
    tenant text NOT NULL,
    day date NOT NULL,
    task text NOT NULL,
    model text NOT NULL,
    calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL
) WITH (fillfactor = 50);
CREATE INDEX usage_by_day ON usage (tenant, day, task, model);
