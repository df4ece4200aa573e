-- Carries out the batches and swaps of one round. A batch is a request with no version.
WITH request AS (
    SELECT *,
           coalesce(statement_timestamp() + keep * interval '1 second', 'infinity') AS expires
    FROM jsonb_to_recordset($1) AS request (
        id text, expected bigint, version bigint, generation bigint, record text,
        added jsonb, removed text[], keep float8
    )
), written AS (
    -- Proposes what each request makes of a missing entry. For a request that expects an entry,
    -- that is a row which has already expired.
    INSERT INTO breaker_v1 AS entry (id, version, generation, record, counts, expires)
    SELECT id, coalesce(version, 0), generation, coalesce(record, ''), added,
           CASE WHEN expected = 0 THEN expires ELSE '-infinity' END
    FROM request
    -- Every round locks its rows in this order, so no two can deadlock.
    ORDER BY id COLLATE "C"
    -- A refused request rewrites its row as it is, since only written rows are returned.
    ON CONFLICT (id) DO UPDATE SET (version, generation, record, counts, expires) = (
        SELECT excluded.version, excluded.generation, excluded.record, excluded.counts,
               excluded.expires
        WHERE entry.expires <= statement_timestamp()
        UNION ALL
        SELECT CASE WHEN swaps THEN request.version ELSE entry.version END,
               CASE WHEN swaps THEN request.generation ELSE entry.generation END,
               CASE WHEN swaps THEN request.record ELSE entry.record END,
               CASE WHEN swaps AND request.generation <> entry.generation THEN '{}'
                    WHEN applies THEN (entry.counts - removed) || (
                        SELECT coalesce(jsonb_object_agg(key, value::numeric + coalesce(
                            CASE WHEN jsonb_typeof(entry.counts -> key) = 'number'
                                  AND key <> ALL (removed)
                                 THEN (entry.counts -> key)::numeric END, 0)), '{}')
                        FROM jsonb_each(added))
                    ELSE entry.counts END,
               CASE WHEN swaps OR applies THEN request.expires ELSE entry.expires END
        FROM request, LATERAL (
            SELECT request.version IS NOT NULL AND expected = entry.version AS swaps,
                   request.version IS NULL AND expected = entry.generation AS applies
        ) AS accepted
        WHERE request.id = entry.id AND entry.expires > statement_timestamp()
    )
    RETURNING entry.*
)
SELECT id, written.version, written.generation, written.record, counts,
       CASE WHEN written.version = request.version THEN pg_notify('breaker_v1', id) END
FROM written JOIN request USING (id)
WHERE written.expires > statement_timestamp()
