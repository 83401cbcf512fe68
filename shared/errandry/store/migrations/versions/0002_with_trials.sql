-- A trial runs a task's text that has not been published.
ALTER TABLE conversations ADD trial boolean NOT NULL DEFAULT false;
CREATE INDEX conversations_trials ON conversations (id) WHERE trial;
