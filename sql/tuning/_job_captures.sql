-- The chosen profiles, numbered by capture: the ranks of a launch that were recorded together.
-- One row per profile.
-- They start within 10 minutes of one another. A rank that comes again is in the next capture.
WITH profiles AS (
    SELECT
        attempt, job, device, source, captured_at,
        coalesce(captured_at, ingested_at) AS moment,
        coalesce(window_at, moment) AS began,
        coalesce(window_key, hash(attempt)) AS window_key,
        hash(job, device, source, run, cluster) AS launch,
        hash(rank, CASE WHEN rank IS NULL OR world_size = 1 THEN (host, first_gpu) END) AS member,
        moment > lag(moment) OVER (PARTITION BY launch ORDER BY moment, attempt)
            + INTERVAL 10 MINUTES AS opens
    FROM internal.fleet_profiles($filters)
    JOIN internal.hosts USING (attempt)
    LEFT JOIN internal.windows USING (attempt)
),

bursts AS (
    SELECT
        *,
        hash(launch, count(*) FILTER (opens) OVER (PARTITION BY launch ORDER BY moment, attempt))
            AS burst
    FROM profiles
),

turns AS (
    SELECT *, row_number() OVER (PARTITION BY burst, member ORDER BY began, window_key) AS own_turn
    FROM bursts
),

captures AS (
    SELECT *, min(moment) OVER (PARTITION BY burst, turn) AS first_moment
    FROM (SELECT *, max(own_turn) OVER (PARTITION BY window_key) AS turn FROM turns)
)

SELECT
    attempt, job, device, source, captured_at,
    dense_rank() OVER (PARTITION BY job, device, source ORDER BY first_moment, burst, turn)
        AS capture
FROM captures
