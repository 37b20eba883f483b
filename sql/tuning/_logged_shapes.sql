-- The shapes that only BLAS logs know of, and that have no tuning result.
-- One row per kind of device, shape and bias. A log with no device is held against every device.
WITH logged AS (
    FROM stored.logged_gemms
    JOIN internal.fleet_profiles($filters) USING (attempt)
    WHERE least(batch, m, n, k) > 0
),

known AS (
    SELECT DISTINCT [device] AS devices, batch, m, n, k, dtype, layout, bias
    FROM internal.shape_sums($filters)
    SEMI JOIN logged USING (batch, m, n, k)

    UNION ALL

    SELECT serves, batch, m, n, k, dtype, layout, bias FROM internal.tuning_results
)

SELECT
    source, device, batch, m, n, k, dtype, layout, bias,
    (hash(batch, m, n, k, dtype, layout) >> 1)::BIGINT AS shape_key,
    list_sort(list(DISTINCT {bias: bias, compute_dtype: compute_dtype, op: NULL::VARCHAR,
        bias_dims: NULL::BIGINT, a_stride: a_stride, b_stride: b_stride})) AS forms,
    list(DISTINCT scaling) FILTER (scaling IS NOT NULL) AS logged_scalings,
    sum(calls)::BIGINT AS calls,
    sum(2::DOUBLE * batch * m * n * k * calls) AS logged_flops
FROM logged
WHERE NOT EXISTS (
    FROM known
    WHERE (known.batch, known.m, known.n, known.k) = (logged.batch, logged.m, logged.n, logged.k)
        AND known.dtype = logged.dtype AND known.layout = logged.layout AND known.bias = logged.bias
        AND (logged.device IS NULL OR list_contains(devices, logged.device))
)
GROUP BY source, device, batch, m, n, k, dtype, layout, bias
