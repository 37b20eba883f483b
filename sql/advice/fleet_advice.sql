-- Which changes would save the fleet the most?
-- One row per job, kind of device, rule, subject and source, best first.
-- Jobs with allocations come first, by gpu_hours_saved; the rest by share_pct times the job's GPUs.
-- How often a job was profiled does not count. The text is that of the profile with the most to
-- gain. Savings are upper estimates, from profiles that are a sample of the job.
-- Example: SELECT rule, subject, share_pct, gpu_hours_saved, action FROM fleet_advice(since := '2026-01-01') LIMIT 10
WITH topics AS (
    SELECT
        rule, subject, job, device, source,
        count(*) AS profiles,
        sum(saving_us - coalesce(one_off_us, 0)) AS saving_us,
        sum(one_off_us) AS one_off_us,
        sum(time_us) AS time_us,
        sum(wall_us) AS own_wall_us,
        sum(calls)::BIGINT AS calls,
        arg_max(
            {evidence: evidence, action: action, cause: cause, place: place, profile_id: profile_id},
            -- Equal savings may differ in their last digits, by the order of a sum.
            (coalesce(saving_us - coalesce(one_off_us, 0), time_us, 0)::FLOAT, profile_id)
        ) AS worst
    FROM internal.findings($filters)
    -- That rule asks for no change.
    WHERE rule != 'blocks_ok'
    GROUP BY ALL
),

-- Profiles with no job need not be one workload, so those without the finding do not dilute it.
walls AS (
    SELECT job, device, source, sum(wall_us) AS job_wall_us
    FROM internal.fleet_profiles($filters)
    JOIN internal.accounts USING (attempt)
    WHERE job IS NOT NULL
    GROUP BY ALL
),

shares AS (
    SELECT topics.*, gpu_hours, gpus, saving_us / nullif(coalesce(job_wall_us, own_wall_us), 0) AS share
    FROM topics
    LEFT JOIN walls
        ON topics.job = walls.job
        AND topics.device IS NOT DISTINCT FROM walls.device
        AND topics.source = walls.source
    LEFT JOIN internal.job_hours($filters) AS hours
        ON topics.job IS NOT DISTINCT FROM hours.job AND topics.device IS NOT DISTINCT FROM hours.device
)

SELECT
    rule,
    subject,
    saving_us,  -- Most profiled time the action can save over those profiles, less one_off_us
    job,
    device,
    profiles,  -- Profiles with this finding
    worst.evidence || ' ' || worst.action AS message,  -- The evidence, then the action
    time_us,
    calls,
    worst.evidence,
    worst.action,
    one_off_us,  -- Further waste that is most likely compilation, paid only once
    source,
    worst.profile_id,  -- The profile with the most to gain
    worst.cause,
    100 * share AS share_pct,  -- The saving as a share of the wall time of all the job's profiles
    share * gpu_hours AS gpu_hours_saved,  -- An estimate: that share of the job's allocated GPU-hours
    gpus,  -- The job's GPUs
    worst.place
FROM shares
ORDER BY
    gpu_hours_saved DESC NULLS LAST, share * gpus DESC NULLS LAST, saving_us DESC NULLS LAST,
    time_us DESC NULLS LAST, rule, subject, job, device, source
