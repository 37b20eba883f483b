-- What every rule finds in each profile. To add a rule, add a file: see docs/advice.md.
-- One row per profile, rule and subject, whatever the snapshot's filter.
-- Kept: in pieces, so a rule may look at one profile and at its team, and at no others.
WITH ruled AS (
    FROM internal.rule_*
),

specific AS MATERIALIZED (
    FROM ruled
    UNION ALL BY NAME
    FROM internal.gemm_findings
),

general AS MATERIALIZED (FROM specific UNION ALL BY NAME FROM internal.below_roof('specific')),

-- A rule names a call by its own signature or by the one that it borrows.
places AS (
    SELECT attempt, key AS signature_key, arg_max(place, (time_us, place)) AS place
    FROM (
        SELECT
            attempt, time_us,
            unnest([signature_key, costed_key]) AS key,
            concat_ws(', ', module, source_line) AS place
        FROM internal.op_places
    ) AS placed
    SEMI JOIN general ON general.attempt = placed.attempt AND general.signature_key = key
    GROUP BY ALL
)

SELECT
    attempt, rule, subject, cause, evidence, action, place, worst, wall_us,
    saving_us::DOUBLE AS saving_us,
    time_us::DOUBLE AS time_us,
    one_off_us::DOUBLE AS one_off_us,
    calls::BIGINT AS calls,
    least(saving_us, time_us, CASE cause
        WHEN 'idle_launch' THEN idle_launch_us
        WHEN 'idle_host' THEN idle_host_us
    END)::DOUBLE AS most_us
FROM general
LEFT JOIN places USING (attempt, signature_key)
LEFT JOIN internal.accounts USING (attempt)
