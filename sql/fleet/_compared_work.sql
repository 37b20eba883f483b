-- All the GPU work of the compared profiles, once by op and once by kernel, per step or profile.
-- One row per side, level, op and kernel.
-- An op with no model is timed by its kernels, so `calls` counts their launches there. `op_calls`
-- counts ops, where that is known.
-- Arguments: p_sides
WITH launches AS (
    SELECT rollups.*
    FROM (SELECT DISTINCT attempt FROM query_table(p_sides))
    JOIN internal.kernel_rollups AS rollups USING (attempt)
),

work AS (
    SELECT
        'op' AS level, true AS whole, attempt, 'gemm' AS category, op, kernel_key, calls, time_us,
        step_calls, step_time_us,
        CASE WHEN shape_key IS NOT NULL THEN 'GEMM ' || concat_ws('x', nullif(batch, 1), m, n, k) END
            AS shape,
        concat_ws(' ', dtype, layout, CASE WHEN bias THEN 'with bias' END) AS form
    FROM internal.gemm_rollups

    UNION ALL BY NAME

    SELECT
        'op' AS level, true AS whole, attempt, category, op, kernel_key, calls, time_us, step_calls,
        step_time_us, concat_ws(' ', op, input_dims) AS shape
    FROM internal.op_rollups

    UNION ALL BY NAME

    SELECT
        'op' AS level, op IS NULL AS whole, attempt, category, name_key AS kernel_key, calls, time_us,
        step_calls, step_time_us, nullif(concat_ws(' ', op, input_dims), '') AS op
    FROM launches
    WHERE category = 'communication' OR (category != 'gemm' AND NOT modelled AND NOT in_gemm)

    UNION ALL BY NAME

    SELECT
        'kernel' AS level, true AS whole, attempt, category, name_key AS kernel_key, calls, time_us,
        step_calls, step_time_us
    FROM launches
)

SELECT
    side, level, category, op, shape, form, names.name AS kernel, stepped,
    sum(coalesce(if(stepped, step_calls, NULL), work.calls) / units) AS calls,
    CASE WHEN bool_and(whole) THEN sum(coalesce(if(stepped, step_calls, NULL), work.calls) / units) END
        AS op_calls,
    sum(coalesce(if(stepped, step_time_us, NULL), time_us) / units) AS time_us
FROM query_table(p_sides)
JOIN work USING (attempt)
LEFT JOIN internal.names ON kernel_key = name_key
WHERE NOT stepped OR step_calls IS DISTINCT FROM 0 OR step_time_us > 0
GROUP BY side, level, category, op, shape, form, kernel, stepped
