-- What each profiled job costs on each kind of device.
-- One row per chosen job and device.
-- A scheduler's job counts for the profiles whose `run` is its id, and else for those whose `job`
-- is its name. Its hours are divided evenly among their jobs and devices, however often each was
-- profiled. A total with no job id holds the same hours as rows with one, so the larger counts.
WITH profiles AS (
    FROM internal.all_profiles
    WHERE device IS DISTINCT FROM 'cpu' AND format NOT IN (FROM internal.record_formats)
),

-- Whatever the filter on devices, which must not hand one device the hours of another.
devices AS (
    SELECT DISTINCT job, device
    FROM profiles
    WHERE coalesce(
        captured_at >= greatest(CAST(p_since AS TIMESTAMPTZ), getvariable('only_since')::TIMESTAMPTZ),
        true
    ) AND coalesce(
        captured_at < least(CAST(p_until AS TIMESTAMPTZ), getvariable('only_until')::TIMESTAMPTZ),
        true
    )
),

spells AS (
    SELECT row_number() OVER () AS spell, *
    FROM internal.allocated_hours($filters)
    -- A job that was profiled on GPUs, and is listed with none, has unknown hours.
    WHERE gpus IS DISTINCT FROM 0
),

by_id AS (
    SELECT spell, owners.job, device
    FROM spells
    JOIN internal.allocation_owners AS owners
        ON spells.run = owners.run AND spells.cluster IS NOT DISTINCT FROM owners.cluster
),

shares AS (
    SELECT owners.job, device, run, gpus, gpu_hours / count(*) OVER (PARTITION BY spell) AS hours
    FROM (
        FROM by_id
        UNION ALL
        SELECT spell, job, device FROM spells JOIN devices USING (job) ANTI JOIN by_id USING (spell)
    ) AS owners
    JOIN spells USING (spell)
),

allocated AS (
    SELECT
        job, device,
        max(gpus) AS gpus,
        sum(hours) FILTER (run IS NOT NULL) AS listed,
        sum(hours) FILTER (run IS NULL) AS total,
        coalesce(sum(listed) OVER whole / nullif(sum(total) OVER whole, 0), 0) AS explained,
        coalesce(coalesce(listed, 0) + total * (1 - least(explained, 1)), listed) AS gpu_hours
    FROM shares
    GROUP BY job, device
    WINDOW whole AS (PARTITION BY job)
),

seen AS (
    SELECT attempt, gpus_seen
    FROM internal.windows
    JOIN (
        SELECT window_key, count(*) AS gpus_seen
        FROM internal.windows JOIN stored.timelines USING (attempt)
        GROUP BY window_key
    ) USING (window_key)
),

chosen AS (
    SELECT job, device, coalesce(greatest(max(world_size), max(gpus_seen)), 1) AS gpus
    FROM internal.chosen_profiles($filters)
    SEMI JOIN profiles USING (attempt)
    LEFT JOIN seen USING (attempt)
    GROUP BY job, device
)

SELECT chosen.job, chosen.device, gpu_hours, coalesce(allocated.gpus, chosen.gpus) AS gpus
FROM chosen
LEFT JOIN allocated
    ON chosen.job IS NOT DISTINCT FROM allocated.job
    AND chosen.device IS NOT DISTINCT FROM allocated.device
