-- The top of tune_next, for `kernellake tune`.
-- One row per shape to tune.
-- With p_dynamic, a family is one item, ranked by its members' sums and tuned at those sizes.
-- Arguments: p_top, p_share, p_dynamic
WITH shapes AS MATERIALIZED (
    SELECT
        own.*,
        member.* EXCLUDE (source, device, shape_key, bias, calls, time_us),
        {source: own.source, device: own.device, family: family, bias: own.bias,
            shape_key: if(family IS NULL, own.shape_key, NULL)} AS item
    FROM internal.open_shapes AS own
    LEFT JOIN (FROM internal.family_members WHERE p_dynamic IS NOT NULL) AS member
        ON own.source = member.source
        AND own.device IS NOT DISTINCT FROM member.device
        AND own.shape_key = member.shape_key
        AND own.bias = member.bias
),

items AS (
    SELECT
        item, source, device, bias,
        min(shape_key) AS shape_key,
        sum(saving_us) AS saving_us,
        -- Within a source, either all shapes have a time or all are logged.
        sum(coalesce(time_us, logged_flops)) AS weight,
        sum(time_us) AS time_us
    FROM shapes
    WHERE ranked_by IS NOT NULL
    GROUP BY ALL
),

ranked AS (
    SELECT
        *,
        row_number() OVER (
            ORDER BY saving_us DESC NULLS LAST, time_us DESC, weight DESC,
                device, shape_key, bias, source
        ) AS priority,
        count(*) OVER () AS listed
    FROM items
),

chosen AS (
    SELECT item, priority, listed
    FROM ranked
    QUALIFY coalesce(priority <= p_top, true) AND coalesce(
        sum(weight) OVER (PARTITION BY source ORDER BY priority) - weight
            < p_share / 100 * sum(weight) OVER (PARTITION BY source),
        true
    )
),

scalings AS (
    SELECT device, shape_key, bias, list(DISTINCT scaling) AS scalings
    FROM internal.shape_sums
    WHERE dtype = 'fp8'
    GROUP BY ALL
)

SELECT
    shapes.* EXCLUDE (item, family), priority, listed,
    list_sort(coalesce(scalings, logged_scalings)) AS scalings
FROM shapes
JOIN chosen ON shapes.item IS NOT DISTINCT FROM chosen.item
LEFT JOIN scalings
    ON shapes.device IS NOT DISTINCT FROM scalings.device
    AND shapes.shape_key = scalings.shape_key
    AND shapes.bias = scalings.bias
WHERE family IS NULL OR CASE p_dynamic
    WHEN 'min' THEN size = min_size
    WHEN 'max' THEN size = max_size
    ELSE covering
END
ORDER BY priority, time_us DESC, size
