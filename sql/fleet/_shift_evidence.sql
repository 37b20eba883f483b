-- Each shift in a job, with the traces and the matched work on either side of it.
-- One row per shift.
WITH shifts AS (
    SELECT row_number() OVER () AS shift, * FROM internal.job_shifts($filters)
),

sides AS (
    SELECT
        shift, cause, traces.*, versions, side.handicap,
        list_contains(windows_after, side) AS later,
        side = windows_after[1] AS at_shift
    FROM (
        SELECT shift, cause, windows_after, unnest(windows_before || windows_after) AS side
        FROM shifts
    )
    JOIN internal.job_traces($filters) AS traces ON traces.window_key = side.window_key
    JOIN internal.versions USING (attempt)
),

context AS (
    SELECT
        shift, job, device,
        count(*) FILTER (NOT later) AS profiles_before,
        count(*) FILTER (later) AS profiles_after,
        list(DISTINCT if(host IS NULL, NULL, machine)) FILTER (NOT later) AS hosts_before,
        list(DISTINCT if(host IS NULL, NULL, machine)) FILTER (later) AS hosts_after,
        list(attempt) FILTER (at_shift) AS attempts,
        first(
            {profile_id: profile_id, versions: versions} ORDER BY window_at DESC, rank, profile_id
        ) FILTER (NOT later) AS last_good,
        first({profile_id: profile_id, versions: versions, run: run} ORDER BY rank, profile_id)
            FILTER (at_shift) AS first_bad
    FROM sides
    GROUP BY shift, job, device
),

timed AS (
    SELECT
        *,
        if(later, NULL, median_us / handicap) AS old_us,
        if(later, median_us / handicap, NULL) AS new_us
    FROM internal.matched_work
    JOIN sides USING (attempt)
    WHERE cause IN ('gemm', 'other ops')
),

work AS (
    SELECT
        shift, work_key, batch, m, n, k, dtype, layout, bias, op, input_dims,
        is_gemm = (cause = 'gemm') AS in_class,
        sum(if(later, 0, calls)) AS calls_before,
        sum(if(later, calls, 0)) AS calls_after,
        sum(if(at_shift, calls, 0)) AS calls,
        median(old_us) AS before_us,
        median(new_us) AS after_us,
        quantile_cont(old_us, 0.9) AS slow_before_us,
        quantile_cont(new_us, 0.25) AS fast_after_us,
        -- The main kernels of the two windows that meet at the shift.
        arg_max(kernel_key, if(later, NULL, (window_at, calls * median_us))) AS kernel_before,
        arg_max(kernel_key, if(at_shift, calls * median_us, NULL)) AS kernel_after
    FROM timed
    GROUP BY ALL
),

matched AS (
    SELECT
        *,
        if(op IS NOT NULL, concat_ws(' ', op, input_dims), concat_ws(
            ' ', 'GEMM', concat_ws('x', nullif(batch, 1), m, n, k), dtype, layout,
            CASE WHEN bias THEN 'with bias' END
        )) AS work_name,
        calls * (after_us - before_us) AS added_us,
        after_us >= 1.05 * before_us AS slower,
        after_us >= 1.08 * before_us AND fast_after_us > 1.04 * slow_before_us AS clearly_slower
    FROM work
    WHERE calls_before > 0 AND calls > 0
),

evidence AS (
    SELECT
        shift,
        least(sum(calls_before) FILTER (in_class), sum(calls_after) FILTER (in_class)) AS calls,
        sum(calls * before_us) AS all_us,
        sum(calls * before_us) FILTER (in_class) AS class_us,
        sum(added_us) FILTER (in_class) AS added_us,
        sum(added_us) FILTER (in_class AND clearly_slower) AS clearly_added_us,
        list(
            {
                added_us: added_us,
                text: printf('%s (+%.0f%%)', work_name, 100 * (after_us / before_us - 1)),
                kernel_before: kernel_before, kernel_after: kernel_after
            }
        ) FILTER (in_class AND slower) AS slowed
    FROM matched
    GROUP BY shift
)

SELECT *
FROM shifts
JOIN context USING (shift)
LEFT JOIN evidence USING (shift)
