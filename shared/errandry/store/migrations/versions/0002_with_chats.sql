-- The requests of OpenAI's protocol. Its clients send a history and no id, so a conversation is found by hashes.
CREATE TABLE chat_requests (
    id uuid PRIMARY KEY DEFAULT id_at(clock_timestamp()),
    conversation_id uuid NOT NULL REFERENCES conversations ON DELETE CASCADE,
    chat text NOT NULL, -- the id that came with it, or ''
    request text NOT NULL, -- a hash that its retries and regenerations share
    takes_retries boolean NOT NULL,
    history text NOT NULL, -- a hash of its tenant, user, task and messages
    reply text NOT NULL, -- a hash of the text that answered it, once all of that has been sent
    sequence int NOT NULL, -- the conversation's last event before it
    turn_id uuid,
    skipped_turn_id uuid, -- that of the request before, if its reply was broken off
    shown_from timestamptz NOT NULL, -- its reply shows what was written between these two
    shown_until timestamptz,
    snapshot json NOT NULL, -- the tasks' state and facts before it, for a fork
    created_at timestamptz NOT NULL -- shared by the rows of one request that has been answered with several texts
);
CREATE INDEX chat_requests_by_conversation ON chat_requests (conversation_id, created_at);
CREATE INDEX chat_requests_by_history ON chat_requests (history, reply, chat, id);
CREATE INDEX chat_requests_by_request ON chat_requests (request, id);

-- Set if the sender had not been shown the replies after this time.
ALTER TABLE messages ADD seen_until timestamptz;
