-- The GPUs of each capture window that has several, and so can have a straggler.
-- One row per complete, chosen trace and GPU.
WITH steps AS (
    SELECT attempt, device_index, count(*) AS steps, sum(wall_us) AS stepped_us,
        median(wall_us) AS step_us
    FROM stored.steps
    GROUP BY attempt, device_index
),

members AS (
    SELECT
        timelines.attempt, team, run, timelines.device_index, steps, step_us, kernel_us, total_us,
        coalesce(stepped_us, total_us) AS wall_us,
        total_comm_us + other_comm_us AS comm_us,
        hash(activities, work_key, flops::FLOAT, steps) AS work_hash
    FROM internal.chosen_profiles($filters)
    JOIN internal.teams USING (attempt)
    JOIN stored.timelines USING (attempt)
    LEFT JOIN steps
        ON timelines.attempt = steps.attempt
        AND timelines.device_index IS NOT DISTINCT FROM steps.device_index
    WHERE NOT partial
)

SELECT
    *,
    hash(attempt, device_index) AS member,
    count(DISTINCT attempt) OVER whole AS ranks_seen,
    median(wall_us) OVER whole AS window_us,
    -- These spare the windows whose members are all alike a closer look.
    max(comm_us) OVER whole - min(comm_us) OVER whole >= 0.02 * window_us AS uneven_comm,
    max(kernel_us) OVER whole >= 1.04 * min(kernel_us) OVER whole AS uneven_compute
FROM members
WINDOW whole AS (PARTITION BY team)
QUALIFY count(*) OVER whole >= 2 AND window_us > 0
