-- The profiled jobs and devices that a scheduler's job belongs to by its id.
-- One row per scheduler job, profiled job and device, whatever the snapshot's filter.
-- A profile's `run` is the job's id or raw id, or else that of its array or heterogeneous job.
WITH ids AS (
    SELECT DISTINCT
        cluster, run,
        unnest([run, raw_id, regexp_extract(run, '^([0-9]+)[_+][0-9]+$', 1)]) AS id,
        unnest([false, false, true]) AS of_parent
    FROM internal.allocated_spells
    WHERE run IS NOT NULL
),

runs AS (
    SELECT DISTINCT job, device, run AS id, cluster
    FROM internal.all_profiles
    JOIN internal.hosts USING (attempt)
    WHERE device IS DISTINCT FROM 'cpu' AND format NOT IN (FROM internal.record_formats)
        AND run IN (SELECT id FROM ids)
)

SELECT DISTINCT ids.cluster, run, job, device
FROM ids
JOIN runs USING (id)
WHERE coalesce(ids.cluster = runs.cluster, true)
QUALIFY of_parent = min(of_parent) OVER (PARTITION BY ids.cluster, run)
