-- The cases that a tenant has saved under a task's name, and their runs.
CREATE TABLE cases (
    id uuid PRIMARY KEY DEFAULT id_at(clock_timestamp()),
    tenant text NOT NULL REFERENCES tenants,
    task text NOT NULL, -- it may not be published yet
    name text NOT NULL,
    text text NOT NULL, -- as it was written
    content json NOT NULL,
    size int NOT NULL,
    revision int NOT NULL DEFAULT 1,
    conversation_id uuid REFERENCES conversations ON DELETE CASCADE, -- the one whose user it quotes
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (tenant, task, name)
);
CREATE INDEX cases_by_conversation ON cases (conversation_id, id) WHERE conversation_id IS NOT NULL;

CREATE TABLE case_runs (
    id uuid PRIMARY KEY DEFAULT id_at(clock_timestamp()),
    tenant text NOT NULL REFERENCES tenants,
    task text NOT NULL,
    task_version text NOT NULL, -- kept only until the run ends
    own_task boolean NOT NULL,
    published boolean NOT NULL,
    status text NOT NULL DEFAULT 'running' CHECK (status IN ('running', 'completed', 'failed', 'cancelled')),
    error jsonb, -- why it failed, or why it waits
    created_at timestamptz NOT NULL DEFAULT now(),
    ended_at timestamptz,
    CHECK ((status = 'running') = (ended_at IS NULL))
);
CREATE INDEX case_runs_by_task ON case_runs (tenant, task, id);
CREATE INDEX case_runs_under_way ON case_runs (tenant) WHERE ended_at IS NULL;
CREATE INDEX case_runs_by_end ON case_runs (ended_at);

-- A reply may repeat its case's words, so a result goes with its case.
CREATE TABLE case_results (
    run_id uuid NOT NULL REFERENCES case_runs ON DELETE CASCADE,
    number int NOT NULL,
    name text NOT NULL,
    case_id uuid REFERENCES cases ON DELETE CASCADE,
    case_revision int, -- the one that was run
    content json, -- of a case from the tasks folder, which has no row
    passed boolean, -- null until it has been run
    result json,
    PRIMARY KEY (run_id, number),
    CHECK ((case_id IS NULL) <> (content IS NULL)),
    CHECK ((passed IS NULL) = (result IS NULL))
);
CREATE INDEX case_results_by_case ON case_results (case_id) WHERE case_id IS NOT NULL;
