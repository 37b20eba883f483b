-- The capture window of each trace: the profiles that one launch's ranks took together.
-- One row per trace, whatever the snapshot's filter.
-- Launches that cannot be told apart still make windows, which are fair peers in speed. Only the
-- traces of one `team` are known to wait for one another.
-- Once: the fleet views read it several times, and each would be planned anew.
WITH placed AS (
    SELECT
        attempt, captured_at, first_gpu, length_us,
        hash(burst, if(parts = turns, part, hash(coalesce(turn, 1)))) AS window_key,
        CASE
            WHEN solitary THEN hash(attempt)
            WHEN turns IS NULL THEN burst
            ELSE hash(burst, coalesce(part, hash(attempt)))
        END AS team
    FROM internal.bursts
    LEFT JOIN (SELECT attempt, turn, turns FROM internal.burst_turns) USING (attempt)
    LEFT JOIN internal.burst_splits USING (attempt)
)

SELECT * EXCLUDE (captured_at)
FROM placed
JOIN (
    SELECT window_key, min(captured_at) AS window_at, count(*) AS window_traces FROM placed GROUP BY ALL
) USING (window_key)
