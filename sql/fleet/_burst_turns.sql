-- The bursts in which a rank comes again, and so hold several captures or launches.
-- One row per trace of such a burst, numbered by its rank's `turn`.
-- Once: it is read several times, and each would be planned anew.
WITH repeated AS (SELECT burst, count(*) AS turns FROM internal.bursts GROUP BY burst, member HAVING turns > 1)

SELECT
    bursts.*, turns, run, host, source_path, labels,
    row_number() OVER again AS turn,
    epoch_us(bursts.captured_at) - lag(epoch_us(bursts.captured_at) + length_us) OVER again AS pause_us
FROM internal.bursts
JOIN (SELECT burst, max(turns) AS turns FROM repeated GROUP BY burst) USING (burst)
JOIN internal.all_profiles USING (attempt)
WINDOW again AS (PARTITION BY burst, member ORDER BY bursts.captured_at, source_path, attempt)
