-- The profiles that a name given to compare() stands for.
-- One row per profile.
-- The name is a job, else a run, a profile's id or its first 6 characters or more, the end of a
-- source's path, a job with @DAY, @DEVICE or both, or a day alone.
-- An argument may be a query, which DuckDB would plan wherever it stands. DuckDB also binds a macro as
-- it is made, which is slow, but stops at a table function of an argument.
-- Arguments: p_name
WITH question AS MATERIALIZED (SELECT name::VARCHAR AS asked FROM unnest([p_name]) AS given(name)),

matches AS (
    SELECT
        attempt,
        CASE
            WHEN job = asked THEN 1
            WHEN run = asked THEN 2
            WHEN length(asked) >= 6 AND starts_with(profile_id, asked) THEN 3
            WHEN source_path = asked OR ends_with(source_path, '/' || asked) THEN 4
            WHEN asked IN (
                job || '@' || day, job || '@' || device, job || '@' || day || '@' || device, day
            ) THEN 5
        END AS closeness
    FROM question, (SELECT *, captured_at::DATE::VARCHAR AS day FROM internal.live_profiles)
    WHERE closeness IS NOT NULL AND format NOT IN ('sacct', 'allocations_csv')
    QUALIFY closeness = min(closeness) OVER ()
)

SELECT attempt FROM matches
UNION ALL
SELECT error('compare: no job, run, day, profile id or source path is named ' || asked)
FROM question
WHERE asked IS NOT NULL AND NOT EXISTS (FROM matches)
