"""Chooses the pages that a report holds, and fetches their rows with one query for each panel."""

from collections.abc import Sequence

import msgspec

from ...lake.duck import literal
from ...lake.query.snapshot import Snapshot
from .results import Result, panels

Pair = tuple[str, str]
# Several panels or views read each of these, so it is computed once. Each is after all it reads.
_SHARED_VIEWS = (
    "internal.time_account", "internal.profile_cards", "internal.job_hours", "internal.findings",
    "gpu_speeds", "regressions", "stragglers", "ingest_health", "internal.faults", "fleet_findings",
    "fleet_time_account", "fleet_gemms", "fleet_kernels", "fleet_efficiency", "roofline",
    "problems",
)  # fmt: skip
_JOBS = """
    SELECT job, row_number() OVER (ORDER BY any_value(best), count(*) DESC, job) AS place
    FROM internal.profile_cards
    LEFT JOIN (SELECT job, min(priority) AS best FROM fleet_findings GROUP BY job) USING (job)
    WHERE job IS NOT NULL
    GROUP BY job
    ORDER BY place
    LIMIT 200
"""
# The best findings' profiles and the best jobs' latest take turns. The newest fill any room left.
_PROFILES = f"""
    WITH wanted AS (
        SELECT unnest([profile_id, profile_before]) AS profile_id, priority AS place
        FROM fleet_findings
        UNION ALL
        SELECT arg_max(profile_id, (seen_at, profile_id)), coalesce(any_value(place), 1)
        FROM internal.profile_cards LEFT JOIN ({_JOBS}) USING (job)
        WHERE NOT is_capture AND (job IS NULL OR place IS NOT NULL)
        GROUP BY job, device, format
    )
    SELECT profile_id
    FROM internal.profile_cards
    LEFT JOIN (SELECT profile_id, min(place) AS place FROM wanted GROUP BY ALL) USING (profile_id)
    WHERE NOT is_capture
    ORDER BY place, job IS NOT NULL, seen_at DESC, profile_id
    LIMIT 150
"""
_REGRESSIONS = """
    SELECT profile_before, profile_after FROM regressions
    WHERE profile_before IN (SELECT profile_id FROM internal.profile_cards)
        AND profile_after IN (SELECT profile_id FROM internal.profile_cards)
    ORDER BY ongoing DESC, lost_us DESC, finding_id LIMIT 10
"""
_SIDE = """
    SELECT profile_id FROM internal.profile_cards
    SEMI JOIN internal.compared_profiles({}) USING (attempt)
    WHERE NOT is_capture ORDER BY seen_at DESC, profile_id LIMIT 16
"""
# Bars in all the timelines together, and the most that one draws quickly.
_ALL_BARS, _MOST_BARS = 100_000, 5000


class Contents(msgspec.Struct):
    """The report opens on the first page of the first level."""

    keys: dict[str, list[str]] = {}
    results: dict[str, list[Result]] = {}

    def add(self, snapshot: Snapshot, level: str, keys: Sequence[str]) -> None:
        self.keys[level], self.results[level] = list(keys), []
        detail = str(min(_MOST_BARS, _ALL_BARS // max(len(keys), 1)))
        for panel in panels(level) if keys else ():
            result = Result(
                msgspec.structs.replace(panel, sql=panel.sql.replace("$detail", detail))
            )
            if level == "comparison":
                for key in keys:
                    before, after = map(literal, key.split("\0"))
                    result.fetch(snapshot, level, key, before=before, after=after)
            else:
                result.fetch(snapshot, level, keys=", ".join(map(literal, keys)))
            self.results[level].append(result)


def _narrow(snapshot: Snapshot, profile_ids: Sequence[str]) -> None:
    """Leaves only these profiles' rows in the large rollups, which their pages read many times."""
    ids = ", ".join(map(literal, [None, *profile_ids]))
    snapshot.hold("internal.live_profiles", f"profile_id IN ({ids})")
    # As values, by which DuckDB skips the row groups of other profiles.
    attempts = _column(snapshot, "SELECT attempt FROM internal.live_profiles")
    kept = ", ".join(map(literal, attempts or [None]))
    for table in ("op_rollups", "kernel_rollups", "step_rollups", "steps", "timelines"):
        snapshot.hold(f"stored.{table}", f"attempt IN ({kept})")


def _column(snapshot: Snapshot, sql: str) -> list[str]:
    return [row[0] for row in snapshot.sql(sql).fetchall()]


def contents(snapshot: Snapshot, profile_id: str | None, pair: Pair | None, lake: bool) -> Contents:
    """Of one profile, of a comparison and its sides, or else of the fleet.

    After a lake's fleet, the snapshot answers only for the shared views.
    """
    held = Contents()
    if profile_id:
        held.add(snapshot, "profile", [profile_id])
    elif pair:
        sides = [key for name in pair for key in _column(snapshot, _SIDE.format(literal(name)))]
        held.add(snapshot, "comparison", ["\0".join(pair)])
        held.add(snapshot, "profile", list(dict.fromkeys(sides)))
    else:
        for name in _SHARED_VIEWS:
            snapshot.hold(name)
        held.add(snapshot, "fleet", [""])
        held.add(snapshot, "job", _column(snapshot, _JOBS))
        best = "SELECT finding_id FROM fleet_findings ORDER BY priority LIMIT 5000"
        held.add(snapshot, "finding", _column(snapshot, best))
        ids, pairs = _column(snapshot, _PROFILES), snapshot.sql(_REGRESSIONS).fetchall()
        if lake:
            _narrow(snapshot, [*ids, *(key for both in pairs for key in both)])
        held.add(snapshot, "profile", ids)
        held.add(snapshot, "comparison", list(map("\0".join, pairs)))
    return held
