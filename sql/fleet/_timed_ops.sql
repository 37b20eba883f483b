-- The other ops that can be matched by their inputs. Impossible rates are left out.
-- One row per profile, GPU and signature.
-- Kept: in pieces.
SELECT
    attempt, device_index, work_key, kernel_key, calls, median_us, op, input_dims,
    xor(work_key, (hash(flops, bytes) >> 1)::BIGINT) AS costed_key
FROM internal.op_rollups
WHERE median_us > 0 AND possible
