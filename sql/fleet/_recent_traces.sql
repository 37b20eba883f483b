-- The chosen traces that GPUs are judged on, and against, so that the cost does not grow with history.
-- One row per trace in a window with one of a GPU's latest 16, or within 12 windows of that in its job.
WITH traces AS (
    FROM internal.captures SEMI JOIN internal.chosen_profiles($filters) USING (attempt)
    WHERE device IS NOT NULL
),

latest AS (
    SELECT unnest(arg_max(window_key, (coalesce(epoch_us(captured_at), 0), attempt), 16)) AS window_key
    FROM traces
    JOIN internal.gpus USING (attempt)
    GROUP BY gpu_id
),

near AS (
    SELECT window_key
    FROM (
        SELECT window_key, hash(job, device) AS job_key, window_at, window_key IN (FROM latest) AS judged
        FROM traces
        GROUP BY ALL
    )
    QUALIFY bool_or(judged)
        OVER (PARTITION BY job_key ORDER BY window_at, window_key ROWS BETWEEN 12 PRECEDING AND 12 FOLLOWING)
)

FROM traces SEMI JOIN near USING (window_key)
