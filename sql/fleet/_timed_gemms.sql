-- The GEMMs that can be matched by shape. Impossible rates and wrong results are left out.
-- One row per profile, GPU, shape and kernel.
-- Kept: in pieces.
SELECT
    attempt, device_index, shape_key, kernel_key, calls, time_us, median_us,
    xor(shape_key, (hash(coalesce(bias, false), scaling, flops::FLOAT) >> 1)::BIGINT) AS work_key,
    batch, m, n, k, dtype, layout, bias, compute_dtype, op, bias_dims, a_stride, b_stride, scaling
FROM internal.gemm_rollups
JOIN internal.sources USING (attempt)
WHERE shape_key IS NOT NULL AND sound
