-- The passages of files, and their embeddings. `owner` is the file's collection or conversation.
--
-- A search visits many rows of both tables and needs the large values of few, so those are stored out of line.
-- Postgres does that only in a row of over 2 kB, which `padding` makes of every row before it is compressed away.
CREATE TABLE passages (
    file_id uuid NOT NULL REFERENCES files ON DELETE CASCADE,
    owner uuid NOT NULL,
    number int NOT NULL,
    page int,
    lot real NOT NULL DEFAULT random(), -- an owner's lowest lots are a fair sample of its passages
    length int NOT NULL, -- its terms, with repeats
    terms int[] NOT NULL, -- their hashes, in order
    counts bytea NOT NULL, -- a byte for each of `terms`
    text text NOT NULL,
    padding text NOT NULL DEFAULT repeat(' ', 2048),
    PRIMARY KEY (file_id, number)
) WITH (toast_tuple_target = 128);
-- The planner's statistics would keep samples of a deleted file.
ALTER TABLE passages
    ALTER terms SET STORAGE EXTERNAL, ALTER padding SET STORAGE MAIN,
    ALTER terms SET STATISTICS 0, ALTER counts SET STATISTICS 0, ALTER text SET STATISTICS 0;
CREATE INDEX passages_by_lot ON passages (owner, lot);

-- Each owner has its own keys in the index, so a search reads nothing of another's.
CREATE FUNCTION term_keys(_owner uuid, _terms int[]) RETURNS bigint[] LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT ARRAY(SELECT unnest(_terms) # (SELECT uuid_hash_extended(_owner, 0)))
$$;
CREATE INDEX passages_by_term ON passages USING gin (term_keys(owner, terms)) WITH (gin_pending_list_limit = 2048);
ALTER INDEX passages_by_term ALTER 1 SET STATISTICS 0;

-- No column has a type of pgvector's, so the schema is the same with and without it.
CREATE TABLE passage_embeddings (
    file_id uuid NOT NULL REFERENCES files ON DELETE CASCADE,
    owner uuid NOT NULL,
    number int NOT NULL,
    dimensions int NOT NULL,
    signs varbit NOT NULL,
    model text NOT NULL,
    embedding real[] NOT NULL,
    padding text NOT NULL DEFAULT repeat(' ', 2048),
    PRIMARY KEY (file_id, number)
) WITH (toast_tuple_target = 128);
ALTER TABLE passage_embeddings
    ALTER embedding SET STORAGE EXTERNAL,
    ALTER signs SET STORAGE MAIN, ALTER model SET STORAGE MAIN, ALTER padding SET STORAGE MAIN,
    ALTER signs SET STATISTICS 0, ALTER embedding SET STATISTICS 0;
CREATE INDEX passage_embeddings_by_owner ON passage_embeddings (owner, model, dimensions);
