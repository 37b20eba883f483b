-- The work that can be matched across profiles: GEMMs by shape, other ops by their inputs.
-- One row per profile, GPU, piece of work and kernel.
SELECT * EXCLUDE (costed_key) REPLACE (
    if(NOT is_gemm AND work_key IN (FROM internal.ambiguous_work), costed_key, work_key) AS work_key
)
FROM internal.timed_work
