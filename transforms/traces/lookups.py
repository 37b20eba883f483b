"""Look-ups by position. On a small trace a join costs twenty times as much."""

import polars as pl

from .quickly import filled

# Ids are looked up in a table with a slot for every number in their range, unless that is more than
# this many slots for each.
_SLOTS_EACH = 8


def _by_search(among: pl.Series, keys: pl.Series) -> pl.Series:
    order, wanted = pl.lit(among).arg_sort(), pl.lit(keys)
    nearest = order.gather(pl.lit(among.sort()).search_sorted(wanted).clip(0, len(among) - 1))
    found = pl.select(nearest.alias(keys.name)).to_series()
    return found.scatter((among[found] != keys).fill_null(True).arg_true(), None)


def positions_in(among: pl.Series, keys: pl.Series) -> pl.Series:
    """Where each key stands among distinct integers; null for a key that is not there."""
    bounds = [end for ids in (among, keys) for end in (ids.min(), ids.max()) if type(end) is int]
    if len(bounds) < 4:
        return filled(keys.name, None, pl.UInt32, len(keys))
    room = _SLOTS_EACH * (len(among) + len(keys))
    first = 0 if min(bounds) >= 0 and max(bounds) < room else min(bounds)
    if max(bounds) - first >= min(room, 2**31):
        return _by_search(among, keys)
    if first:
        among, keys = among.cast(pl.Int64) - first, keys.cast(pl.Int64) - first
    places = among.alias("id").to_frame().with_row_index("place")
    places = places.drop_nulls() if among.has_nulls() else places
    slots = filled(keys.name, None, pl.UInt32, max(bounds) - first + 1)
    return slots.scatter(places["id"], places["place"])[keys.cast(pl.UInt32)]


def rows_at(frame: pl.DataFrame, positions: pl.Series, **columns: str) -> list[pl.Series]:
    """Columns of the frame at these positions, each under its keyword. Null gives null."""
    return [frame[column][positions].alias(name) for name, column in columns.items()]
