-- The traces, each with its labels, its machine and its capture window.
-- One row per trace, whatever the snapshot's filter.
SELECT
    windows.*, profile_id, job, run, cluster, host, machine, rank, world_size, device, captured_at,
    partial, source_path, TRY_CAST(labels['device_index'] AS BIGINT) AS given_index
FROM internal.all_profiles
JOIN internal.windows USING (attempt)
JOIN internal.hosts USING (attempt)
