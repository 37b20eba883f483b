"""The views, over a store that is held in memory."""

from ...base.location import Location
from ..duck import connect
from ..storage.memory import MemoryStore
from .definitions import Given
from .device_sql import DEVICE_TABLES
from .snapshot import Snapshot
from .views import PRELUDE


class MemorySnapshot(Snapshot):
    def __init__(self, store: MemoryStore) -> None:
        # For one profile's rollups, more threads only wait for one another.
        super().__init__(store.location, connect(Location("."), threads=1).execute(PRELUDE))
        self._store = store

    def stored(self, qualified: str) -> Given | None:
        if (name := qualified.removeprefix("stored.")) == qualified or name in DEVICE_TABLES:
            return super().stored(qualified)
        self.connection.register(f"held_{name}", self._store.rows(name).to_arrow())
        return Given(f"CREATE TABLE {qualified} AS FROM held_{name}", 0)
