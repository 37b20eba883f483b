-- How long the rest of its team waited for each GPU, by each kind of evidence.
-- One row per row of window_members.
-- `lead_us` is by its collectives, and `trimmed_us` counts the longest wait as only the second.
-- Kept: in pieces.
WITH members AS (FROM internal.window_members($filters)),

-- A collective ends for all ranks together, so the rank that came last spent least time in it.
calls AS (
    SELECT member, time_us, hash(team, process_group, name, sequence) AS collective
    FROM stored.collectives
    JOIN members USING (attempt)
    WHERE uneven_comm AND collectives.device_index IS NOT DISTINCT FROM members.device_index
        AND coalesce(name, '') NOT IN ('send', 'recv')
),

call_medians AS (
    SELECT collective, quantile_disc(time_us, 0.5) AS low, -quantile_disc(-time_us, 0.5) AS high
    FROM calls
    GROUP BY collective
    HAVING count(*) >= 2
),

leads AS (
    SELECT member, if(time_us <= low, high, low) - time_us AS lead_us
    FROM calls
    JOIN call_medians USING (collective)
),

lead_sums AS (
    SELECT member, sum(lead_us) AS all_us, all_us - max(lead_us) + max(lead_us, 2)[2] AS trimmed_us
    FROM leads
    GROUP BY member
),

computing AS (
    SELECT member, sum(calls * median_us) AS own_us
    FROM stored.kernel_rollups
    JOIN members USING (attempt)
    WHERE uneven_compute AND kernel_rollups.device_index IS NOT DISTINCT FROM members.device_index
        AND kind = 'kernel' AND category != 'communication'
    GROUP BY member
),

own_times AS (
    SELECT member, 'compute' AS evidence, own_us FROM computing
    UNION ALL
    SELECT member, 'step time', step_us * steps FROM members WHERE steps >= 2
),

by_own_time AS (
    SELECT
        member, evidence, own_us,
        quantile_disc(own_us, 0.5) OVER (PARTITION BY team, work_hash, evidence) AS others_us
    FROM own_times
    JOIN members USING (member)
),

own_waits AS (
    SELECT
        member,
        max(own_us - others_us) FILTER (evidence = 'compute') AS compute_us,
        max(own_us - others_us) FILTER (evidence = 'step time') AS step_time_us
    FROM by_own_time
    WHERE own_us >= 1.07 * others_us
    GROUP BY member
),

spans AS (
    SELECT
        team, window_us, process_group, name,
        count(*) AS calls,
        max(start_ns / 1000 + time_us) - min(start_ns / 1000 + time_us) AS span_us
    FROM stored.collectives
    JOIN members USING (attempt)
    WHERE run IS NULL AND ranks_seen > 1
        AND collectives.device_index IS NOT DISTINCT FROM members.device_index
        AND coalesce(name, '') NOT IN ('send', 'recv', 'broadcast', 'reduce', 'gather', 'scatter')
    GROUP BY team, window_us, process_group, name, member
),

-- Whatever their clocks say, ranks of one launch take equally long from the end of one collective
-- to the end of another. Those that do not are of several launches.
out_of_step AS (
    SELECT team
    FROM spans
    GROUP BY team, window_us, process_group, name, calls
    HAVING max(span_us) - min(span_us) > 0.03 * window_us
)

SELECT
    attempt, device_index, ranks_seen, window_us, all_us AS lead_us, trimmed_us, compute_us, step_time_us,
    team NOT IN (FROM out_of_step) AS in_step
FROM members
LEFT JOIN lead_sums USING (member)
LEFT JOIN own_waits USING (member)
