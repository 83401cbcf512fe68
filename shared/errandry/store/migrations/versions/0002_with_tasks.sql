-- Assistants: conversations whose turns are served by several tasks.
ALTER TABLE task_versions ADD task_names text[]; -- an assistant's tasks; null for any other task

ALTER TABLE conversations
    ADD is_assistant boolean NOT NULL DEFAULT false,
    ADD current_task text; -- the assistant's task that was served last, whose `state` and `facts` this row holds

-- The tasks that have served an assistant's conversation.
CREATE TABLE conversation_tasks (
    conversation_id uuid NOT NULL REFERENCES conversations ON DELETE CASCADE,
    task text NOT NULL,
    task_version text NOT NULL REFERENCES task_versions,
    own_task boolean NOT NULL,
    state json NOT NULL DEFAULT '{}', -- these two are empty while it is the conversation's `current_task`
    facts json NOT NULL DEFAULT '{}',
    served_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (conversation_id, task)
);
CREATE INDEX conversation_tasks_by_version ON conversation_tasks (task_version);

-- These two are null unless one of an assistant's tasks owns the row.
ALTER TABLE messages ADD task text;
ALTER TABLE approvals ADD task text;
CREATE INDEX messages_by_task ON messages (conversation_id, task, exchange) WHERE task IS NOT NULL;

ALTER TABLE drafts ADD task text;
UPDATE drafts d SET task = c.task FROM conversations c WHERE c.id = d.conversation_id;
ALTER TABLE drafts ALTER task SET NOT NULL;
