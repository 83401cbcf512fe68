-- A tenant's jobs wait in one queue for each role, priority, kind and `queue`. That is 'tool NAME' for a call. For a
-- turn it is 'model NAME', 'retry NAME' once that model has failed it, or 'resumed' once its worker has stopped.
ALTER TABLE jobs ADD queue text NOT NULL DEFAULT '';
DROP INDEX jobs_waiting, jobs_waiting_files;
CREATE INDEX jobs_waiting ON jobs (tenant, role, low_priority, kind, queue, due_at) WHERE stage = 'waiting';
