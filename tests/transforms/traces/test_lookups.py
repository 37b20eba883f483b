import random

import polars as pl
import pytest
from kernellake.transforms.traces.lookups import positions_in

RANGES = {
    "rows": (0, 60, pl.UInt32),
    "far_rows": (2**32 - 60, 2**32, pl.UInt32),
    "around_zero": (-30, 30, pl.Int64),
    "dense_ids": (2**63 - 60, 2**63, pl.Int64),
    "least_ids": (-(2**63), 60 - 2**63, pl.Int64),
    "handles": (-(2**63), 2**63, pl.Int64),
}


@pytest.mark.parametrize("name", RANGES)
def test_positions_equal_those_of_a_list(name):
    rng, (low, high, kind) = random.Random(name), RANGES[name]
    for _ in range(200):
        ids = [*{rng.randrange(low, high) for _ in range(40)}, None]
        among = rng.sample(ids, rng.randrange(len(ids) + 1))
        keys = rng.choices(ids, k=rng.randrange(30))
        expected = [among.index(key) if key in among and key is not None else None for key in keys]
        found = positions_in(pl.Series(among, dtype=kind), pl.Series(keys, dtype=kind))
        assert (found.to_list(), found.dtype) == (expected, pl.UInt32)
