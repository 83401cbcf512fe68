-- What a team's inbox lists. An ordinary turn changes none of these columns, so its updates stay heap-only.
ALTER TABLE conversations
    -- Every message writes `updated_at`, so that is not indexed. A list sorts the rows of one hour at a time.
    ADD active_hour timestamptz GENERATED ALWAYS AS (date_bin('1 hour', updated_at, '2000-01-01Z')) STORED,
    ADD failed_turn_id uuid, -- the last turn that failed, until it is retried, answered or marked as done
    ADD rated_down_turn_id uuid, -- the last turn that was rated down, until it is marked as done
    ADD ratings_done_at timestamptz;

UPDATE conversations c SET failed_turn_id = t.id FROM turns t
WHERE t.conversation_id = c.id AND t.status = 'failed' AND NOT EXISTS (
    SELECT FROM turns later
    WHERE conversation_id = c.id AND (exchange, step) > (t.exchange, t.step) AND (status IN ('completed', 'failed') OR retry_of = t.id));

CREATE INDEX conversations_by_activity ON conversations (tenant, active_hour) WHERE NOT trial;
CREATE INDEX conversations_for_attention ON conversations (tenant, active_hour, paused, failed_turn_id, rated_down_turn_id)
    WHERE NOT trial AND (paused OR failed_turn_id IS NOT NULL OR rated_down_turn_id IS NOT NULL);
