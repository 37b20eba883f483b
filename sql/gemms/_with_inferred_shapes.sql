-- Stored GEMM rows, with the shapes that other profiles give to those that have none.
-- One row per row of the named table of calls or rollups.
-- Arguments: p_rows
FROM query_table(p_rows)
WHERE context_key IS NULL

UNION ALL BY NAME

SELECT
    own.* EXCLUDE (
        op, batch, m, n, k, dtype, compute_dtype, layout, bias, a_stride, b_stride, bias_dims,
        scaling, flops, bytes, shape_key, shape_origin
    ),
    found.* EXCLUDE (attempt, context_key, graph_key, op),
    coalesce(own.op, found.op) AS op,
    CASE WHEN found.shape_key IS NOT NULL THEN 'inferred' END AS shape_origin
FROM query_table(p_rows) AS own
LEFT JOIN internal.inferred_shapes AS found
    ON own.attempt = found.attempt
    AND own.context_key = found.context_key
    AND coalesce(own.graph_key, 0) = found.graph_key
WHERE own.context_key IS NOT NULL
