-- Files: a message's attachments, and the documents of knowledge collections.
CREATE TABLE collections (
    id uuid PRIMARY KEY DEFAULT id_at(clock_timestamp()),
    tenant text NOT NULL, -- '' for the tasks folder
    name text NOT NULL,
    tenants text[] NOT NULL DEFAULT '{}', -- those that the operator has granted it to; '*' stands for all
    bundled boolean NOT NULL DEFAULT false,
    UNIQUE (tenant, name)
);

CREATE TABLE files (
    id uuid PRIMARY KEY DEFAULT id_at(clock_timestamp()),
    tenant text NOT NULL REFERENCES tenants,
    conversation_id uuid REFERENCES conversations ON DELETE CASCADE,
    collection_id uuid REFERENCES collections ON DELETE CASCADE,
    expires_at timestamptz, -- set until a message or a collection takes it
    attached_at timestamptz,
    name text NOT NULL,
    media_type text NOT NULL,
    size bigint NOT NULL DEFAULT 0,
    hash bytea,
    status text NOT NULL CHECK (status IN ('uploading', 'uploaded', 'processing', 'ready', 'failed')),
    error jsonb,
    kind text CHECK (kind IN ('document', 'image', 'audio')),
    pages int,
    unread_pages int[] NOT NULL DEFAULT '{}', -- those that are only a scan
    tokens int, -- what `text` takes in a prompt
    text text, -- a voice note's transcript, or a short attachment's whole text
    image text, -- a data URL of the copy that models get
    embedded_with text NOT NULL DEFAULT '', -- the model that has embedded all of its passages
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    CONSTRAINT file_has_an_owner CHECK (num_nonnulls(conversation_id, collection_id) = 1
                                        OR (collection_id IS NULL AND expires_at IS NOT NULL)),
    CONSTRAINT file_fits_status CHECK ((status = 'failed') = (error IS NOT NULL) AND (status = 'ready') = (kind IS NOT NULL))
);
CREATE INDEX files_by_conversation ON files (conversation_id, id) WHERE conversation_id IS NOT NULL;
CREATE INDEX files_processing ON files (conversation_id, attached_at) WHERE status = 'processing';
CREATE INDEX files_by_embedding ON files (embedded_with) WHERE kind = 'document';
CREATE INDEX files_by_expiry ON files (expires_at) WHERE expires_at IS NOT NULL;
-- A document is the file that is searched, and at most one that is to replace it or has failed to.
CREATE UNIQUE INDEX files_by_collection ON files (collection_id, name, (status = 'ready')) WHERE collection_id IS NOT NULL;

CREATE TABLE file_chunks (
    file_id uuid NOT NULL REFERENCES files ON DELETE CASCADE,
    number int NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (file_id, number)
);
ALTER TABLE file_chunks ALTER data SET STORAGE EXTERNAL; -- Most files are compressed already.

ALTER TABLE jobs
    ALTER conversation_id DROP NOT NULL,
    ADD file_id uuid REFERENCES files ON DELETE CASCADE,
    DROP CONSTRAINT jobs_role_check,
    ADD CONSTRAINT jobs_role_check CHECK (role IN ('llm', 'parser', 'tools', 'caller', 'files'));
CREATE INDEX jobs_waiting_files ON jobs (tenant, kind, low_priority, due_at) WHERE stage = 'waiting' AND role = 'files';
CREATE INDEX jobs_by_file ON jobs (file_id) WHERE file_id IS NOT NULL;

ALTER TABLE messages ADD file_ids uuid[], ADD sources jsonb;
CREATE INDEX messages_with_files ON messages (conversation_id, exchange) WHERE file_ids IS NOT NULL;
ALTER TABLE attempts ADD sources jsonb;
UPDATE events SET data = data || CASE data ->> 'type' WHEN 'message.added' THEN '{"attachments": []}' ELSE '{"sources": []}' END::jsonb
WHERE data ->> 'type' IN ('message.added', 'message.completed');
