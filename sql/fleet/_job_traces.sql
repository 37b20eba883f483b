-- The whole history of the chosen jobs, since a regression's baseline may lie before `since`.
-- One row per complete trace with a job, a device and a time.
SELECT *, hash(job, device) AS job_key
FROM internal.captures
SEMI JOIN internal.chosen_profiles($filters) USING (job, device)
WHERE NOT partial AND captured_at IS NOT NULL
