-- Stored GEMM calls, with the shapes that other profiles give to those that have none.
-- One row per stored row, whether or not its attempt is live.
WITH own_rows AS NOT MATERIALIZED (FROM stored.gemms)
FROM internal.with_inferred_shapes('own_rows')
