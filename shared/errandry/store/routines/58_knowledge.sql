-- Collections and their documents. A document is the file that is searched, and perhaps a later one of the same name.

-- Serialises the changes to one document.
CREATE OR REPLACE FUNCTION lock_document(_collection uuid, _name text) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended(_collection || _name, 0));
    RETURN 0;
END $$;

-- The tenant's collections of these names, and the operator's. Only the operator's own tasks need no grant.
CREATE OR REPLACE FUNCTION collections_of(_tenant text, _names text[], _needs_grant boolean) RETURNS SETOF collections
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY SELECT * FROM collections
    WHERE (_names IS NULL OR name = ANY (_names)) AND tenant IN ('', _tenant)
      AND (tenant = _tenant OR NOT _needs_grant OR is_granted(json_build_object('tenants', tenants), _tenant));
END $$;

CREATE OR REPLACE FUNCTION document_view(f files) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_build_object(
        'collection', c.name, 'name', f.name, 'in_folder', c.tenant = '', 'status', f.status, 'error', f.error,
        'media_type', f.media_type, 'size', f.size, 'pages', f.pages, 'unread_pages', f.unread_pages,
        'is_searched', EXISTS (SELECT FROM files WHERE collection_id = c.id AND name = f.name AND status = 'ready'),
        'created_at', f.created_at)
    FROM collections c WHERE id = f.collection_id
$$;

CREATE OR REPLACE FUNCTION refuse_folder_document(_tenant text, _collection text, _name text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM refuse('document_in_folder') FROM collections_of(_tenant, ARRAY[_collection], true) c
    WHERE c.tenant = '' AND EXISTS (SELECT FROM files WHERE collection_id = c.id AND name = _name);
END $$;

-- Makes an upload the next version of the document of its name. `_owner` is its tenant, or '' for the tasks folder.
-- The same content again changes nothing, unless it has failed.
CREATE OR REPLACE FUNCTION put_document(_owner text, _collection text, _file uuid, _hash bytea) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    collection uuid;
    same files;
    f files;
BEGIN
    SELECT * INTO f FROM files WHERE id = _file AND status = 'uploading';
    IF NOT FOUND THEN
        PERFORM refuse('file_not_found');
    ELSIF _owner <> '' THEN
        PERFORM refuse_folder_document(_owner, _collection, f.name);
    END IF;
    INSERT INTO collections (tenant, name) VALUES (_owner, _collection) ON CONFLICT DO NOTHING;
    SELECT id INTO collection FROM collections WHERE tenant = _owner AND name = _collection;
    PERFORM lock_document(collection, f.name);
    SELECT * INTO same FROM files WHERE collection_id = collection AND name = f.name AND hash = _hash AND status <> 'failed';
    DELETE FROM files WHERE collection_id = collection AND name = f.name AND status <> 'ready' AND id IS DISTINCT FROM same.id;
    IF same.id IS NOT NULL THEN
        DELETE FROM files WHERE id = _file;
        RETURN json_build_object('answer', document_view(same));
    END IF;
    UPDATE files SET collection_id = collection, expires_at = NULL, hash = _hash, status = 'processing'
    WHERE id = _file RETURNING * INTO f;
    PERFORM add_job('conversion', 'files', f.tenant, NULL, f.id, NULL);
    RETURN effects(f.tenant, NULL, NULL, document_view(f));
END $$;

CREATE OR REPLACE FUNCTION delete_document(_owner text, _collection text, _name text) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    collection uuid := (SELECT id FROM collections WHERE tenant = _owner AND name = _collection);
BEGIN
    PERFORM lock_document(collection, _name);
    DELETE FROM files WHERE collection_id = collection AND name = _name;
    IF NOT FOUND AND _owner <> '' THEN
        PERFORM refuse_folder_document(_owner, _collection, _name);
        PERFORM refuse('document_not_found');
    END IF;
    RETURN NULL;
END $$;

-- Stores the folder's collections (name -> tenants), and deletes its others. Returns, for each, its documents' hashes.
-- One that has failed has none, so that it is tried again at the next start.
-- `_named` says that the process has a tasks folder set. Without one, it leaves the operator's own as they are, and
-- returns null if there are any.
CREATE OR REPLACE FUNCTION save_folder_collections(_grants jsonb, _named boolean, _bundled boolean) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('folder collections', 0));
    IF NOT _named AND (EXISTS (SELECT FROM collections WHERE tenant = '' AND NOT bundled)
                       OR EXISTS (SELECT FROM tasks WHERE tenant = '' AND NOT bundled)) THEN
        RETURN NULL;
    END IF;
    DELETE FROM collections WHERE tenant = '' AND NOT _grants ? name;
    INSERT INTO collections (tenant, name, tenants, bundled)
    SELECT '', key, ARRAY(SELECT jsonb_array_elements_text(value)), _bundled FROM jsonb_each(_grants)
    ON CONFLICT (tenant, name) DO UPDATE SET tenants = excluded.tenants, bundled = _bundled;
    RETURN (SELECT coalesce(json_object_agg(c.name, (
                SELECT coalesce(json_object_agg(name, CASE WHEN status <> 'failed' THEN encode(hash, 'hex') END ORDER BY id), '{}')
                FROM files WHERE collection_id = c.id)), '{}')
            FROM collections c WHERE tenant = '');
END $$;
