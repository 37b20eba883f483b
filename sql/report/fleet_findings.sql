-- What should be fixed first, of everything that the fleet views and the advice found?
-- One row per finding, best first, in the order of fleet_advice.
-- Beside that view's rules there are slow_gpu, regression, straggler, bad_kernel, silent_sender and
-- poor_profiles. A slow GPU is set against the job of its latest trace. Findings overlap, so their
-- savings do not add up.
-- Example: SELECT rule, subject, job, saving_us, action FROM fleet_findings LIMIT 10
WITH walls AS (
    SELECT job, device, source, sum(wall_us) AS wall_us
    FROM internal.fleet_profiles($filters)
    JOIN internal.accounts USING (attempt)
    GROUP BY ALL
),

found AS (
    SELECT internal.finding_id(rule, subject, job, device, source) AS finding_id, * EXCLUDE (message, calls)
    FROM fleet_advice($filters)

    UNION ALL BY NAME

    SELECT
        faults.* EXCLUDE (parts),
        CASE WHEN saving_us IS NOT NULL AND wall_us > 0 THEN least(100, 100 * saving_us / wall_us) END
            AS share_pct,
        share_pct / 100 * gpu_hours AS gpu_hours_saved,
        gpus
    FROM internal.faults($filters) AS faults
    LEFT JOIN walls
        ON faults.job = walls.job AND faults.device = walls.device
        AND coalesce(faults.source, 'trace') = walls.source
    LEFT JOIN internal.job_hours($filters) AS hours ON faults.job = hours.job AND faults.device = hours.device
)

SELECT
    row_number() OVER (
        ORDER BY
            gpu_hours_saved DESC NULLS LAST, share_pct * gpus DESC NULLS LAST, saving_us DESC NULLS LAST,
            time_us DESC NULLS LAST, rule, subject, finding_id
    ) AS priority,  -- Its place in the order, from 1
    rule,  -- The rule's name, or the kind of fault
    subject,  -- The op, shape, GPU or rank that it is about
    job,
    device,
    saving_us,  -- Most profiled time the action can save: the sum of its finding_parts
    share_pct,  -- The saving as a share of the wall time of all the job's profiles
    gpu_hours_saved,  -- An estimate: that share of the job's allocated GPU-hours
    evidence,  -- What was seen; for advice, in the profile with the most to gain
    action,  -- What to do
    place,
    cause,  -- The line of the time account that it mostly draws on
    profiles::BIGINT AS profiles,  -- Profiles that it rests on
    one_off_us,  -- Further waste that is most likely compilation, paid only once
    profile_id,  -- The profile that shows it best
    profile_before,  -- For a regression, the profile to compare that one with
    finding_id  -- The same for this finding in every query
FROM found
ORDER BY priority
