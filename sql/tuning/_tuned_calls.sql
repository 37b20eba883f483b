-- Each job's GEMM calls whose shape has a result, beside the best result that fits them exactly.
-- One row per source, job, device and way of calling a shape. With no fit, algorithm is null.
WITH results AS MATERIALIZED (
    SELECT * EXCLUDE (device, serves), device IS NOT NULL AS named, unnest(serves) AS device
    FROM internal.tuning_results
    WHERE epilogue IN ('none', 'bias') AND op NOT LIKE '%group%'
),

wanted AS MATERIALIZED (
    SELECT DISTINCT shape_key
    FROM internal.shape_sums($filters)
    WHERE (m, n, k) IN (SELECT m, n, k FROM results) OR EXISTS (FROM results WHERE ranged)
),

per_capture AS (
    SELECT
        source, job, device, shape_key, batch, m, n, k, dtype, layout,
        coalesce(bias, false) AS bias, compute_dtype, op, bias_dims, a_stride, b_stride, scaling,
        capture,
        max(captured_at) AS captured_at,
        sum(calls) AS calls,
        sum(time_us) AS time_us,
        -- Medians, so that a slow first call does not hide a result that was picked up.
        sum(calls * median_us) / sum(calls) AS call_us
    FROM internal.timed_gemms
    SEMI JOIN wanted USING (shape_key)
    JOIN internal.job_captures($filters) USING (attempt)
    GROUP BY ALL
),

per_job AS MATERIALIZED (
    SELECT
        * EXCLUDE (capture, captured_at, calls, time_us, call_us),
        arg_max(struct_pack(captured_at, calls, time_us, call_us), capture) AS latest,
        CASE WHEN count(*) > 1 THEN arg_min(call_us, capture) END AS first_call_us
    FROM per_capture
    GROUP BY ALL
),

-- An equality join for the many fixed shapes, and a range join only for the few ranges.
pairs AS (
    SELECT calls AS calls, result AS result
    FROM per_job AS calls
    JOIN results AS result USING (device, dtype, layout, batch, m, n, k)
    WHERE NOT ranged

    UNION ALL

    SELECT calls, result
    FROM per_job AS calls
    JOIN results AS result USING (device, dtype, layout)
    WHERE ranged
        AND calls.batch BETWEEN min_batch AND result.batch
        AND calls.m BETWEEN min_m AND result.m
        AND calls.n BETWEEN min_n AND result.n
        AND calls.k BETWEEN min_k AND result.k
),

judged AS (
    SELECT
        *,
        CASE calls.layout[2] WHEN 'N' THEN calls.k ELSE calls.m END AS dense_a,
        CASE calls.layout[1] WHEN 'N' THEN calls.n ELSE calls.k END AS dense_b,
        -- TunableOp fuses only a vector, and has no bias op for a batch or an n or k of 1.
        calls.bias AND (result.tuner != 'tunableop' OR calls.dtype = 'fp8' OR (
            coalesce(calls.bias_dims, 1) = 1 AND calls.batch = 1 AND calls.n > 1 AND calls.k > 1
        )) AS fused_bias,
        result.bias = fused_bias
            AND coalesce(result.compute_dtype = calls.compute_dtype, true)
            AND CASE
                WHEN result.tuner != 'aiter'
                    THEN coalesce(starts_with(calls.scaling, result.variant), true)
                WHEN result.op LIKE 'bf16%' THEN result.variant IS NULL
                -- Each quantised table serves the op of its own name.
                ELSE regexp_matches(calls.op, 'gemm_' || CASE result.op
                    WHEN 'a4w4_blockscale' THEN 'a4w4(_blockscale)?'
                    ELSE replace(result.op, '_batched', '')
                END || '(_ck|_cktile|_asm)?$', 'i')
            END
            AND (result.a_stride IS NULL
                OR greatest(result.a_stride, dense_a) = greatest(calls.a_stride, dense_a))
            AND (result.b_stride IS NULL
                OR greatest(result.b_stride, dense_b) = greatest(calls.b_stride, dense_b)) AS fits
    FROM pairs
),

matched AS (
    SELECT
        calls,
        first(result ORDER BY
            result.wildcard, result.sound_us IS NULL, NOT result.named, result.sound_us,
            result.ranged, result.attempt DESC, result.position
        ) FILTER (fits) AS result
    FROM judged
    GROUP BY calls
)

SELECT
    unnest(calls),
    result.algorithm,
    result.sound_us AS tuned_us,
    result.split_k,
    result.workspace_bytes,
    result.epilogue,
    result.signature,
    result.named,
    result.versions,
    result.source_path,
    CASE
        WHEN calls.latest.call_us <= 1.1 * tuned_us THEN true
        WHEN tuned_us IS NOT NULL AND result.algorithm != 'Default' THEN false
    END AS picked_up
FROM matched
