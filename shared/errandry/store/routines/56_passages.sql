-- Passages and their search. These routines find the candidates, and formats/ranking.py scores them.
-- No statistics are kept: a search counts or samples the rows themselves, so writers share no row.

CREATE OR REPLACE FUNCTION add_passages(_file uuid, _owner uuid, _index json) RETURNS void
LANGUAGE sql SET jit = off AS $$
    INSERT INTO passages (file_id, owner, number, page, length, terms, counts, text)
    SELECT _file, _owner, number, page, length, terms::int[], decode(counts, 'hex'), text
    FROM json_to_recordset(_index) AS given (number int, page int, length int, terms text, counts text, text text)
$$;

-- Whether pgvector is there, in version 0.7 or later.
CREATE OR REPLACE FUNCTION has_vectors() RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT to_regtype('halfvec') IS NOT NULL
$$;

-- 1,536 bits, of which embeddings that point the same way share most: the signs of the dimensions, and then, since a
-- few hundred bits tell too little, the signs of the differences between dimensions that are 1, 2, 3... apart.
CREATE OR REPLACE FUNCTION signs_of(_embedding real[]) RETURNS varbit LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    signs varbit := binary_quantize(_embedding::vector);
BEGIN
    FOR apart IN 1 .. 1535 / cardinality(_embedding) LOOP
        signs := signs || binary_quantize(_embedding::vector - (_embedding[apart + 1:] || _embedding[:apart])::vector);
    END LOOP;
    RETURN signs::varbit(1536);
END $$;

CREATE OR REPLACE FUNCTION add_embeddings(_file uuid, _model text, _embeddings json) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
BEGIN
    PERFORM FROM files WHERE id = _file AND has_vectors() FOR KEY SHARE;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    WITH given AS MATERIALIZED (
        SELECT key::int AS number, translate(value::text, '[]', '{}')::real[] AS embedding FROM json_each(_embeddings))
    INSERT INTO passage_embeddings (file_id, owner, number, dimensions, signs, model, embedding)
    SELECT _file, p.owner, g.number, cardinality(g.embedding), signs_of(g.embedding), _model, g.embedding
    FROM given g, LATERAL (SELECT owner FROM passages WHERE file_id = _file AND number = g.number LIMIT 1) p
    ORDER BY g.number
    ON CONFLICT (file_id, number) DO UPDATE
    SET dimensions = excluded.dimensions, signs = excluded.signs, model = excluded.model, embedding = excluded.embedding;
END $$;

-- The owners' number of passages, their mean length, and a fair sample of them. Past 1,000 the figures are
-- estimates, good to a few percent.
CREATE OR REPLACE FUNCTION sample_passages(_owners uuid[], OUT total float, OUT mean_length float, OUT sample tid[])
LANGUAGE plpgsql STABLE SET enable_bitmapscan = off AS $$
BEGIN
    SELECT CASE WHEN count(*) < 1000 THEN count(*) ELSE 1000 / max(lot) END, avg(length),
           (array_agg(ctid ORDER BY lot))[:200]
    INTO total, mean_length, sample
    FROM (SELECT p.* FROM unnest(_owners) AS searched (id),
                 LATERAL (SELECT ctid, lot, length FROM passages WHERE owner = searched.id ORDER BY lot LIMIT 1000) p
          ORDER BY lot LIMIT 1000) lowest;
END $$;

-- How many passages hold each term, and the `_wanted` passages that hold the most by weight and rarity.
-- The index is read for the rarest terms first, until the work allowed is done. For the terms that are left,
-- the sample says how many passages hold them, and they count when the candidates are scored.
CREATE OR REPLACE FUNCTION passages_by_terms(_owners uuid[], _terms int[], _weights float[], _words int[], _total float,
                                             _mean_length float, _sample tid[], _wanted int,
                                             OUT holding float[], OUT chosen tid[])
LANGUAGE plpgsql STABLE AS $$
DECLARE
    work_left int := 110 * _wanted; -- in rows
    lookup CONSTANT int := 50; -- what it costs to look a term up
    term record;
    keys bigint[];
    holders record;
    hits tid[] := '{}';
    lengths int[] := '{}';
    places int[] := '{}';
    is_read boolean[] := array_fill(false, ARRAY[cardinality(_terms)]);
    worths float[];
BEGIN
    holding := array_fill(0, ARRAY[cardinality(_terms)]);
    FOR term IN
        WITH sampled AS MATERIALIZED (SELECT terms[:] FROM passages WHERE ctid = ANY (_sample))
        SELECT hash, place::int, seen * _total / cardinality(_sample) AS expected
        FROM unnest(_terms, _weights, _words) WITH ORDINALITY AS q (hash, weight, word, place),
             LATERAL (SELECT count(*) AS seen FROM sampled WHERE terms[width_bucket(q.hash, terms)] = q.hash) s
        -- A word's terms are mostly in the same passages, so after its rarest they tell much less.
        ORDER BY (seen + 0.5) * row_number() OVER (PARTITION BY word ORDER BY seen, place) ^ 3
                 / sum(weight) OVER (PARTITION BY word), place
    LOOP
        holding[term.place] := term.expected;
        CONTINUE WHEN work_left < lookup OR (term.expected > work_left AND hits <> '{}');
        keys := ARRAY(SELECT unnest(term_keys(id, ARRAY[term.hash])) FROM unnest(_owners) AS id);
        SELECT count(*)::int, array_agg(ctid) AS rows, array_agg(length) AS lengths INTO holders
        FROM (SELECT ctid, length FROM passages WHERE term_keys(owner, terms) && keys LIMIT work_left) p;
        holding[term.place] := greatest(holders.count, CASE WHEN holders.count = work_left THEN term.expected END);
        is_read[term.place] := true;
        work_left := work_left - lookup - holders.count;
        hits := hits || holders.rows;
        lengths := lengths || holders.lengths;
        places := places || array_fill(term.place, ARRAY[holders.count]);
    END LOOP;
    -- The terms of a word that were found stand in for those that were not read.
    worths := ARRAY(
        SELECT weight * ln(1 + _total / (held + 0.5)) * (1 + count(*) FILTER (WHERE NOT was_read) OVER its_word::float
                   / nullif(count(*) FILTER (WHERE was_read AND held > 0) OVER its_word, 0))
        FROM unnest(_weights, _words, holding, is_read) WITH ORDINALITY AS q (weight, word, held, was_read, place)
        WINDOW its_word AS (PARTITION BY word) ORDER BY place);
    chosen := ARRAY(
        SELECT hit FROM (SELECT unnest(hits) AS hit, unnest(lengths) AS length, unnest(places) AS place) h
        GROUP BY hit ORDER BY sum(worths[place]) / (min(length) + 1.5 * _mean_length) DESC, hit LIMIT _wanted);
END $$;

CREATE OR REPLACE FUNCTION likeness_of(_embedding real[], _other real[]) RETURNS float LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN nullif(1 - cosine_distance(_embedding::vector, _other::vector), 'NaN');
END $$;

-- The `_wanted` passages that are nearest to `_embedding`, of the few hundred whose signs are most like its own.
-- It reads the signs of all the owners' passages. A graph index would be shared by all tenants, be slow to write,
-- and take one number of dimensions.
CREATE OR REPLACE FUNCTION passages_by_meaning(_owners uuid[], _model text, _embedding real[], _wanted int)
RETURNS tid[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    wanted_signs varbit := signs_of(_embedding);
    alike tid[];
BEGIN
    alike := ARRAY(
        SELECT ctid FROM passage_embeddings
        WHERE owner = ANY (_owners) AND model = _model AND dimensions = cardinality(_embedding)
        ORDER BY hamming_distance(signs, wanted_signs) LIMIT 300);
    RETURN ARRAY(
        SELECT (SELECT ctid FROM passages p WHERE p.file_id = e.file_id AND p.number = e.number)
        FROM (SELECT file_id, number FROM passage_embeddings WHERE ctid = ANY (alike)
              ORDER BY cosine_distance(embedding::vector, (SELECT _embedding::vector)) LIMIT _wanted) e);
END $$;

CREATE OR REPLACE FUNCTION passage_view(_file uuid, _number int, _page int, _text text) RETURNS json
LANGUAGE sql STABLE AS $$
    SELECT json_build_object('file_id', _file, 'document', f.name,
                             'collection', (SELECT name FROM collections WHERE id = f.collection_id),
                             'number', _number, 'text', _text, 'page', _page)
    FROM files f WHERE f.id = _file
$$;

-- Gives up to `_wanted` candidates, of which up to `_by_meaning` are found by `_embedding` and the rest by `_terms`.
-- It is STABLE, so all of it sees one moment: a document that is being replaced is there in exactly one version.
-- Its settings hold for the routines that it calls. Each statement can use only one index, so that a plan that was
-- made while the tables were small still serves.
CREATE OR REPLACE FUNCTION find_passages(_owners uuid[], _terms int[], _weights float[], _words int[], _wanted int,
                                         _model text, _embedding real[], _by_meaning int) RETURNS json
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan SET work_mem = '32MB'
SET max_parallel_workers_per_gather = 0 AS $$
DECLARE
    sampled record := sample_passages(_owners);
    by_terms record;
    chosen tid[] := '{}';
BEGIN
    IF sampled.total = 0 THEN
        RETURN NULL;
    END IF;
    IF _model IS NOT NULL AND has_vectors() THEN
        chosen := passages_by_meaning(_owners, _model, _embedding, _by_meaning);
    ELSE
        _model := NULL;
    END IF;
    by_terms := passages_by_terms(_owners, _terms, _weights, _words, sampled.total, sampled.mean_length,
                                  sampled.sample, _wanted - cardinality(chosen));
    chosen := chosen || by_terms.chosen;
    RETURN json_build_object(
        'passages', sampled.total, 'mean_length', sampled.mean_length, 'holding', by_terms.holding,
        'candidates', ARRAY(
            SELECT json_build_object(
                'passage', passage_view(file_id, number, page, text),
                'length', length,
                'counts', ARRAY(SELECT ARRAY[hash, get_byte(counts, width_bucket(hash, terms) - 1)]
                                FROM unnest(_terms) AS hash WHERE terms[width_bucket(hash, terms)] = hash),
                'likeness', (SELECT CASE WHEN model = _model AND dimensions = cardinality(_embedding)
                                         THEN likeness_of(embedding, _embedding) END
                             FROM passage_embeddings e
                             WHERE _model IS NOT NULL AND e.file_id = p.file_id AND e.number = p.number))
            -- The slices read each stored value once, and not once for each term.
            FROM (SELECT file_id, owner, number, page, text, length, terms[:], substr(counts, 1) AS counts
                  FROM passages WHERE ctid = ANY (chosen) OFFSET 0) p
            WHERE owner = ANY (_owners) ORDER BY file_id, number));
END $$;
