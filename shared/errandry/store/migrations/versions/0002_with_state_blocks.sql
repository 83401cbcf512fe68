-- While a turn runs, a large state is kept here, so that a checkpoint writes only what has changed.
CREATE TABLE state_blocks (
    conversation_id uuid NOT NULL REFERENCES conversations ON DELETE CASCADE,
    field text NOT NULL,
    number int NOT NULL,
    text text NOT NULL, -- a part of the field's JSON
    PRIMARY KEY (conversation_id, field, number)
);
