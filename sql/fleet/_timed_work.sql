-- The median calls of the work that can be matched: GEMMs by shape, other ops by their inputs.
-- One row per profile, GPU, piece of work and kernel.
SELECT
    attempt, device_index, true AS is_gemm, work_key, kernel_key, calls, median_us,
    batch, m, n, k, dtype, layout, bias
FROM internal.timed_gemms

UNION ALL BY NAME

SELECT *, false AS is_gemm FROM internal.timed_ops
