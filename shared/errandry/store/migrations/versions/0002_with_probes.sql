-- What the health checks write. There are several rows, so that processes rarely wait for each other.
CREATE TABLE probes (
    id int PRIMARY KEY,
    written_at timestamptz NOT NULL
);
