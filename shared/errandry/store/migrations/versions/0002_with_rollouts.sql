-- The last revision of the oldest release that still runs on this schema.
ALTER TABLE errandry_revision ADD oldest_served text NOT NULL DEFAULT '0002';
