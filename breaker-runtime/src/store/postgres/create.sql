CREATE TABLE IF NOT EXISTS breaker_v1 (
    id         text COLLATE "C" PRIMARY KEY,
    version    bigint NOT NULL,
    generation bigint NOT NULL,
    record     text NOT NULL,
    counts     jsonb NOT NULL CHECK (jsonb_typeof(counts) = 'object'),
    expires    timestamptz NOT NULL
) WITH (fillfactor = 70);
