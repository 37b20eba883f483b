-- Each GPU's pace over that of its closest peers, so that a change in the whole job cancels out.
-- One row per row of gpu_paces that has peers.
-- The peers are the other GPUs of its capture window. A window on one host is also set against
-- the job's windows elsewhere just before and just after it, whichever were slower. A job that
-- never ran elsewhere is set against the fleet, by the fastest quarter of its recent traces.
WITH paces AS (FROM internal.gpu_paces($filters)),

windows AS (
    SELECT
        window_key, is_gemm, job, device, window_at,
        count(DISTINCT gpu) AS gpus,
        CASE WHEN gpus = 1 THEN min(gpu_id) WHEN min(machine) = max(machine) THEN min(machine) END
            AS place,
        quantile_disc(pace, 0.5) AS low_median,
        -quantile_disc(-pace, 0.5) AS high_median
    FROM paces
    GROUP BY window_key, is_gemm, job, device, window_at
),

neighbours AS (
    SELECT
        *,
        list(seen) OVER (in_time ROWS BETWEEN 12 PRECEDING AND 1 PRECEDING) AS earlier,
        list(seen) OVER (in_time ROWS BETWEEN 1 FOLLOWING AND 12 FOLLOWING) AS later
    FROM (SELECT *, {place: place, pace: low_median} AS seen FROM windows)
    WINDOW in_time AS (PARTITION BY job, device, is_gemm ORDER BY window_at, window_key)
),

nearby AS (
    SELECT
        window_key, is_gemm, gpus, low_median, high_median,
        [w.pace FOR w IN earlier IF w.place IS DISTINCT FROM place][-3:] AS just_before,
        [w.pace FOR w IN later IF w.place IS DISTINCT FROM place][:3] AS just_after,
        CASE WHEN place IS NOT NULL
            THEN greatest(list_median(just_before), list_median(just_after))
        END AS nearby_pace
    FROM neighbours
),

fleets AS (SELECT device, is_gemm, count(DISTINCT gpu) AS fleet_gpus FROM paces GROUP BY ALL),

histories AS (
    SELECT hash(gpu, job, is_gemm) AS history, quantile_disc(pace, 0.25) AS fast_quarter FROM paces GROUP BY ALL
)

SELECT
    paces.*,
    fleet_gpus,
    least(
        -- The median of the others.
        CASE WHEN gpus > 1 THEN if(pace <= low_median, high_median, low_median) END,
        nearby_pace
    ) AS peer_pace,
    coalesce(pace / peer_pace, fast_quarter) AS ratio
FROM paces
JOIN nearby USING (window_key, is_gemm)
JOIN fleets USING (device, is_gemm)
JOIN histories ON history = hash(gpu, job, is_gemm)
WHERE peer_pace IS NOT NULL OR fleet_gpus >= 3
