-- The fleet's best time for each GEMM problem, and the kernel that gives it.
-- One row per source, kind of device, shape, bias, compute type and scaling that has one.
-- A kernel's best_us needs 3 calls. It is the fastest tenth of its GPUs' median calls, where one
-- GPU in one profile counts with 3 calls or more, or else the median of all those medians.
-- Once: it is of the whole lake, whatever is asked.
WITH kernels AS (
    SELECT
        source, device, shape_key, bias, compute_dtype, scaling, kernel_key,
        flatten(list(steady)) AS all_steady,
        flatten(list(brief)) AS all_brief
    FROM internal.shape_medians
    WHERE device IS NOT NULL
    GROUP BY source, device, shape_key, bias, compute_dtype, scaling, kernel_key, op, bias_dims, a_stride, b_stride
    HAVING sum(calls) >= 3
),

timed AS (
    SELECT
        * EXCLUDE (all_steady, all_brief),
        least(
            list_aggregate(all_steady, 'quantile_disc', 0.1),
            -- Of the steady alone, the median is never the less.
            CASE WHEN len(all_brief) > 0 THEN list_median(list_concat(all_steady, all_brief)) END
        ) AS best_us
    FROM kernels
)

SELECT
    source, device, shape_key, bias, compute_dtype, scaling,
    min(best_us) AS best_us,
    arg_min(kernel_key, (best_us, kernel_key)) AS best_kernel_key
FROM timed
GROUP BY ALL
