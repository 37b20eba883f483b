-- Which GPU each trace means by each of its device indexes.
-- One row per trace and device index, whatever the snapshot's filter.
-- Where ranks on one host give the same index, each was shown only its own GPUs, and the index
-- names none. Such a GPU is known by its job and its rank's place on the host.
-- Once: the fleet views read it several times, and each would be planned anew.
WITH on_machines AS (
    SELECT hash(window_key, machine) AS together, count(*) AS seen FROM internal.captures GROUP BY ALL
),

traces AS MATERIALIZED (
    SELECT
        attempt, job, host, machine, rank, device, first_gpu, given_index,
        epoch_us(captured_at) AS start_us, start_us + length_us AS end_us,
        hash(job, cluster, device, world_size) AS layout,
        coalesce(given_index, first_gpu) AS own_index,
        window_traces >= world_size AS complete,
        seen = 1 AND NOT coalesce(complete, false) AS alone,
        -- The host's other ranks may have been profiled at other moments of the run.
        hash(machine, if(alone AND run IS NOT NULL, hash(job, run, device), window_key)) AS crew
    FROM internal.captures
    JOIN on_machines ON together = hash(window_key, machine)
),

crews AS (
    SELECT
        crew,
        list_sort(list(DISTINCT rank)) AS ranks,
        count(DISTINCT (rank, own_index)) > count(DISTINCT own_index) AND len(ranks) > 1 AS clash
    FROM traces
    WHERE host IS NOT NULL AND rank IS NOT NULL AND own_index IS NOT NULL
    GROUP BY crew
),

layouts AS (
    SELECT layout, max(len(ranks)) AS per_host FROM traces JOIN crews USING (crew) WHERE clash GROUP BY layout
),

placed AS (
    SELECT
        *,
        coalesce(
            clash OR (alone AND len(ranks) = 1 AND first_gpu = 0 AND given_index IS NULL
                AND per_host > 1),
            false
        ) AS hidden,
        CASE
            WHEN NOT hidden THEN NULL
            -- Some ranks are missing from a block of consecutive ones.
            WHEN len(ranks) < per_host AND ranks[-1] - ranks[1] < per_host
                AND NOT coalesce(complete, false) THEN rank % per_host
            ELSE list_position(ranks, rank) - 1
        END AS local_rank
    FROM traces
    LEFT JOIN crews USING (crew)
    LEFT JOIN layouts USING (layout)
),

seats AS MATERIALIZED (
    SELECT
        attempt, device_index, job, host, start_us, end_us, hidden, local_rank,
        device_index IS NOT DISTINCT FROM first_gpu AS main,
        if(main, own_index, device_index) AS shown_index,
        concat_ws(
            chr(0), 'slow_gpu', device, machine, shown_index,
            CASE WHEN hidden THEN concat('place ', local_rank, chr(0), job) END
        ) AS seat,
        hash(seat, job) AS taken
    FROM placed
    JOIN stored.timelines USING (attempt)
),

openings AS MATERIALIZED (
    SELECT
        attempt, device_index, taken, main, start_us,
        coalesce(start_us >= max(end_us) OVER earlier, true) AS opens
    FROM seats
    WINDOW earlier AS (
        PARTITION BY taken, main ORDER BY start_us, attempt ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
),

-- Processes of one job that ran in one seat at the same time had a GPU each.
spells AS (
    SELECT *, count(*) FILTER (opens) OVER (PARTITION BY taken ORDER BY start_us, attempt) AS spell
    FROM openings
    WHERE taken IN (SELECT taken FROM openings WHERE NOT opens)
),

lanes AS (
    SELECT attempt, main, row_number() OVER (together ORDER BY source_path, attempt) AS lane
    FROM spells
    JOIN internal.all_profiles USING (attempt)
    WHERE main
    WINDOW together AS (PARTITION BY taken, spell)
    QUALIFY count(*) OVER together > 1
)

SELECT
    attempt,
    device_index,
    if(hidden OR (lane IS NOT NULL AND host IS NOT NULL), NULL, shown_index) AS host_index,
    local_rank,
    left(md5(if(lane > 1, concat_ws(chr(0), seat, 'lane', lane, job), seat)), 16) AS gpu_id
FROM seats
LEFT JOIN lanes USING (attempt, main)
