-- The fleet's best time for each row of fleet_ops, as in shape_bests, and its fastest kernel.
-- One row per such row, whatever the filters.
-- Once: it is of the whole lake, whatever is asked.
WITH items AS (
    SELECT
        item,
        sum(calls) >= 3 AND min(work) = max(work) AS has_best,
        flatten(list(steady)) AS steady,
        flatten(list(brief)) AS brief,
        min(fastest).kernel_key AS best_key
    FROM internal.op_medians
    GROUP BY item
)

SELECT
    item,
    best_key,
    CASE WHEN has_best
        THEN least(
            list_aggregate(steady, 'quantile_disc', 0.1),
            -- Of the steady alone, the median is never the less.
            CASE WHEN len(brief) > 0 THEN list_median(list_concat(steady, brief)) END
        )
    END AS best_us
FROM items
