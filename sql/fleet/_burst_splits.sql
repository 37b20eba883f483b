-- The best way to split each burst in which a rank comes again, into parts where none does.
-- One row per trace of a burst that can be split.
-- Each clue gives every trace a part. The clue with the fewest parts wins, then the first in order.
WITH traces AS (
    SELECT
        *,
        row_number() OVER (PARTITION BY burst ORDER BY gap_us DESC, attempt) < turns AS widest_gap,
        count(*) OVER again = turns AND min(host) OVER again = max(host) OVER again AS stays
    FROM internal.burst_turns
    WINDOW again AS (PARTITION BY burst, member)
),

-- One launch that was profiled several times.
by_turn AS (
    SELECT attempt, burst, if(run IS NULL, 5, 0) AS clue, hash(turn) AS part
    FROM traces
    QUALIFY bool_and(if(
        run IS NULL,
        coalesce(stays AND (turn = 1 OR pause_us >= 10e6), false),
        coalesce(pause_us >= 0, true)
    )) OVER (PARTITION BY burst)
),

by_folder AS (
    SELECT attempt, burst, 2 + depth / 1000 AS clue, hash(folders[:depth]) AS part
    FROM (
        SELECT
            *,
            string_split(source_path, '/')[:-2] AS folders,
            unnest(generate_series(1, deepest)) AS depth
        FROM (
            SELECT *, max(len(string_split(source_path, '/'))) OVER (PARTITION BY burst) AS deepest
            FROM traces
        )
    )
),

moments AS (
    SELECT
        *,
        count(*) FILTER (widest_gap) OVER (PARTITION BY burst ORDER BY captured_at, attempt) AS part
    FROM traces
),

-- Only if the gaps between the parts are far wider than those within them.
by_time AS (
    SELECT attempt, burst, 4 AS clue, hash(part) AS part
    FROM moments
    WINDOW whole AS (PARTITION BY burst)
    QUALIFY min(gap_us) FILTER (widest_gap) OVER whole
        > 4 * coalesce(max(gap_us) FILTER (NOT widest_gap) OVER whole, 0)
),

by_name AS (
    SELECT
        attempt, burst,
        unnest([1, 3, 6]) AS clue,
        unnest([
            hash(list_sort([
                label FOR label IN map_entries(labels)
                IF label.key NOT IN ('host', 'rank', 'local_rank', 'device_index', 'captured_at')
            ])),
            hash(regexp_replace(source_path, '(?i)rank[-_=]?[0-9]+', '', 'g')),
            hash(host)
        ]) AS part
    FROM traces
),

clues AS (
    FROM by_turn UNION ALL FROM by_folder UNION ALL FROM by_time UNION ALL FROM by_name
),

best AS (
    SELECT burst, clue, count(DISTINCT part) AS parts
    FROM clues
    JOIN traces USING (attempt, burst)
    GROUP BY burst, clue
    HAVING count(DISTINCT (part, member)) = count(*)
    QUALIFY row_number() OVER (PARTITION BY burst ORDER BY parts, clue) = 1
)

SELECT attempt, part, parts
FROM clues
JOIN best USING (burst, clue)
