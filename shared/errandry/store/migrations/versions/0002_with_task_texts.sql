ALTER TABLE task_history
    ADD text text, -- as it was written, with its comments; null if the task came as a JSON body
    ADD saved_by text; -- the name of a key
