-- Before and after: how much did the time change, and where?
-- One row per level and item: total, causes, categories, ops, kernels; in each, largest change first.
-- The rows of each level add up to the total, which is wall time where the source has a timeline.
-- Below the causes, `idle time` and `overlap` (below 0: work that ran at once) make up the rest.
-- Ops match on name and shape, and GEMMs on shape, whatever their kernel, layout or type.
-- a and b, and the figures' unit, are as for compare.
-- Arguments: a, b
-- Example: FROM compare_levels((SELECT min(job) FROM profiles), (SELECT max(job) FROM profiles))
WITH compared AS (FROM internal.compared_sides(a, b)),

work AS (FROM internal.compared_work('compared')),

causes AS (
    SELECT attempt, cause, time_us, false AS stepped FROM internal.time_account
    UNION ALL
    SELECT attempt, cause, time_us, true FROM internal.step_time_account
),

parts AS (
    SELECT side, 'cause' AS level, cause AS what, time_us / units AS time_us
    FROM compared
    JOIN causes USING (attempt, stepped)

    UNION ALL BY NAME

    SELECT side, 'category' AS level, category AS what, category, calls, time_us
    FROM work
    WHERE work.level = 'kernel'

    UNION ALL BY NAME

    SELECT
        side, level, coalesce(shape, op, kernel, 'unnamed') AS what, category, kernel,
        op_calls AS calls, op_calls IS NULL AS uncounted, time_us
    FROM work

    UNION ALL BY NAME

    SELECT
        side, unnest(['category', 'op', 'kernel']) AS level, 'idle time' AS what,
        'idle' AS category, idle_us / units AS time_us
    FROM compared
    WHERE idle_us IS NOT NULL
),

sums AS (SELECT side, level, sum(time_us) AS summed_us FROM parts GROUP BY ALL),

totals AS (
    SELECT side, coalesce(any_value(wall_us), max(summed_us)) AS total_us
    FROM (SELECT side, sum(wall_us / units) AS wall_us FROM compared GROUP BY side)
    JOIN sums USING (side)
    GROUP BY side
),

all_parts AS (
    -- A level that one side's source cannot give would read as a change.
    FROM parts
    WHERE level IN (SELECT level FROM sums GROUP BY level HAVING count(*) = 2)

    UNION ALL BY NAME

    SELECT side, 'total' AS level, 'total' AS what, total_us AS time_us FROM totals

    UNION ALL BY NAME

    SELECT
        side, level, if(total_us < summed_us, 'overlap', 'unattributed') AS what,
        total_us - summed_us AS time_us
    FROM sums
    JOIN totals USING (side)
    QUALIFY count(*) OVER (PARTITION BY level) = 2 AND abs(time_us) > 1e-9 * total_us
),

per_item AS (
    SELECT
        level, what,
        arg_max(category, (time_us, category)) AS category,
        -- A side with no total timed nothing, which is not to have taken no time.
        coalesce(sum(time_us) FILTER (side = 'a'), if(level = 'total', NULL, 0)) AS a_us,
        coalesce(sum(time_us) FILTER (side = 'b'), if(level = 'total', NULL, 0)) AS b_us,
        sum(calls) FILTER (side = 'a') AS a_calls,
        sum(calls) FILTER (side = 'b') AS b_calls,
        coalesce(bool_or(uncounted), false) AS uncounted,
        arg_max(kernel, (time_us, kernel)) FILTER (side = 'a') AS a_kernel,
        arg_max(kernel, (time_us, kernel)) FILTER (side = 'b') AS b_kernel
    FROM all_parts
    GROUP BY level, what
)

SELECT
    level,  -- total, cause, category, op or kernel
    what,  -- The cause, the category, the op and its shape, or the kernel
    a_us,  -- Its time in a
    b_us,  -- Its time in b
    b_us - a_us AS change_us,  -- Above 0 where b takes longer
    100 * change_us / nullif(a_us, 0) AS change_pct,  -- That change as a share of its time in a
    if(uncounted, NULL, a_calls) AS a_calls,  -- Its calls in a; null for an op with no model
    if(uncounted, NULL, b_calls) AS b_calls,  -- Its calls in b
    if((SELECT any_value(stepped) FROM compared), 'step', 'profile')
        AS per,  -- What the times and calls are counted per
    category,  -- Kind of work, or idle
    a_kernel,  -- The kernel that it spent most time in, in a
    b_kernel  -- The same in b
FROM per_item
WHERE a_us != 0 OR b_us != 0
ORDER BY
    list_position(['total', 'cause', 'category', 'op', 'kernel'], level), abs(change_us) DESC, what
