-- The checked values of facts that came with a user's message. Its text ends with a line for each.
ALTER TABLE messages ADD facts jsonb;
