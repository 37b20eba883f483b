-- Where does the figure of each of fleet_findings come from?
-- One row per finding and part, largest first. The parts sum to the finding's saving_us.
-- Example: SELECT finding_id, sum(saving_us), count(*) FROM finding_parts GROUP BY finding_id
WITH parts AS (
    SELECT
        internal.finding_id(rule, subject, job, device, source) AS finding_id,
        evidence AS part, profile_id, saving_us - coalesce(one_off_us, 0) AS saving_us, one_off_us
    FROM internal.findings($filters)
    WHERE rule != 'blocks_ok'
    UNION ALL BY NAME
    SELECT finding_id, unnest(parts, recursive := true) FROM internal.faults($filters)
)

SELECT
    finding_id,  -- The finding, as in fleet_findings
    saving_us,  -- This part of its saving
    part,  -- What was seen
    one_off_us,  -- Further waste that is most likely compilation, paid only once
    profile_id  -- The profile that it was seen in, where there is one
FROM parts
ORDER BY saving_us DESC NULLS LAST, finding_id, profile_id, part
