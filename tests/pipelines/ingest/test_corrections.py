import shutil

import pytest
from kernellake.pipelines import Lake
from lakes import WHOLE, catalog_value, trace, traces


@pytest.fixture
def drop(lake, tmp_path):
    traces(tmp_path / "drop" / "a", 2)
    traces(tmp_path / "drop" / "ab", 1, first=2)
    lake.ingest(tmp_path / "drop", "--label", "job=wrong", "--label", "team=x")
    return tmp_path / "drop"


def test_labels_are_corrected_without_the_source(lake, drop):
    shutil.rmtree(drop)
    assert lake.run("label", drop / "a", "--label", "job=no", "--dry-run").status == 0
    assert lake.run("label", drop / "a", "--label", "rank=x", "--dry-run").status == 2
    result = lake.run("label", drop / "a", "--label", "job=right", "--label", "team=")
    assert "Labelled 2 profiles" in result.err
    Lake(lake.path).label(where="job = 'wrong'", labels={"device": "MI300X", "rank": 2})
    rows = lake.rows("SELECT job, labels['team'] AS team, rank FROM profiles")
    assert [tuple(row.values()) for row in rows] == [
        *[("right", None, None)] * 2,
        ("wrong", "x", 2),
    ]
    assert lake.column("SELECT device FROM fleet_gemms(job := 'wrong')") == ["MI300X"]
    assert catalog_value(lake.path, "SELECT count(*) FROM profiles WHERE job = 'right'") == 2
    assert lake.value(WHOLE)


def test_a_removed_profile_stays_out_of_scans_until_it_is_asked_for(lake, drop):
    first = lake.row("FROM profiles LIMIT 1")
    assert lake.run("remove").status == 2
    assert lake.run("remove", first["profile_id"], "nothing-like-it").status == 1
    assert lake.run("remove", first["profile_id"][:8]).out.startswith(first["profile_id"])
    trace(drop / "copy.json", 0)
    assert "2 removed earlier" in lake.ingest(drop).err
    assert catalog_value(lake.path, "SELECT count(*) FROM profiles") == 2
    assert lake.value(WHOLE)
    lake.ingest(first["source_path"])
    assert lake.value("SELECT count(*) FROM profiles") == 3
    assert lake.value(WHOLE)
