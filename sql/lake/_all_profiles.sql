-- The attempts that count: each profile's newest committed one, as last corrected.
-- One row per profile.
-- Once: the fleet views read it several times, and each would be planned anew.
WITH revised AS (SELECT profile_id FROM stored.profiles GROUP BY profile_id HAVING count(*) > 1),

-- Sorting whole rows is slow, and few profiles have more than one.
newest AS (
    FROM stored.profiles ANTI JOIN revised USING (profile_id)
    UNION ALL
    FROM stored.profiles SEMI JOIN revised USING (profile_id)
    QUALIFY row_number() OVER (PARTITION BY profile_id ORDER BY attempt DESC, revision DESC) = 1
)

SELECT newest.* EXCLUDE (removed, device_key) REPLACE (
    -- Matched again here, so that a device added to the lake later applies to old profiles.
    known.device AS device,
    map_from_entries(labels) AS labels
)
FROM newest
JOIN internal.profile_devices AS known USING (attempt, revision)
WHERE NOT removed
