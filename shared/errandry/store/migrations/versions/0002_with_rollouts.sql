-- The last revision of the oldest release that still runs on this schema.
ALTER TABLE errandry_revision ADD oldest_served text NOT NULL DEFAULT '0002';

-- Each version of a part of the tasks folder that some process has had. The newer of two is that of the later
-- release, or else the one that was first seen later.
CREATE TABLE folder_versions (
    part text NOT NULL,
    digest bytea NOT NULL,
    release int[] NOT NULL,
    first_seen_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    is_stored boolean NOT NULL DEFAULT false, -- the catalogue holds this one
    PRIMARY KEY (part, digest)
);

-- The version that each running process has.
CREATE TABLE folder_copies (
    id uuid PRIMARY KEY,
    part text NOT NULL,
    digest bytea NOT NULL,
    renewed_at timestamptz NOT NULL
);

DROP FUNCTION IF EXISTS claim_call(uuid, double precision);
