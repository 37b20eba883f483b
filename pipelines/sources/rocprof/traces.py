"""rocprofv3's kernel timelines, from its CSV files or a rocpd database."""

from pathlib import Path

import polars as pl

from ....transforms.problems import counted
from ..common.delimited import INSTANT, read_table
from ..common.devices_seen import one_device
from ..common.profile import ReadOptions, Source
from ..common.recorded import from_hip_calls
from ..common.sqlite import Database, journals, open_database
from ..common.timelines import Timeline, product
from .agents import Agents, database_agents, database_host, read_agents
from .counters import by_kind, naming
from .kinds import SIGNATURES, Kind

# Each field's names in the CSV files, and its names in the versions of rocpd's views.
_NUMBERS = {
    "start": (["Start_Timestamp"], "start"),
    "end": (["End_Timestamp"], "end"),
    "correlation": (["Correlation_Id"], "stack_id"),
    "thread": (["Thread_Id"], "tid"),
    "process": ([], "pid"),
    "stream": (["Stream_Id"], "stream_id"),
    "queue": (["Queue_Id"], "queue_id"),
    "registers": (["VGPR_Count"], "vgpr_count arch_vgpr_count"),
    "accumulators": (["Accum_VGPR_Count"], "accum_vgpr_count"),
    "shared_memory_bytes": (["LDS_Block_Size", "Group_Segment_Size"], "lds_size lds_block_size"),
    "bytes": (["Bytes", "Size"], "size"),
    **{f"grid_{a}": ([f"Grid_Size_{a}"], f"grid_{a}") for a in "xyz"},
    **{f"block_{a}": ([f"Workgroup_Size_{a}"], f"workgroup_{a}") for a in "xyz"},
}
_AGENTS = {
    "agent": (["Agent_Id"], "agent_abs_index agent_absolute_index"),
    "source": (["Source_Agent_Id"], "src_agent_abs_index src_agent_absolute_index"),
    "destination": (["Destination_Agent_Id"], "dst_agent_abs_index dst_agent_absolute_index"),
}
_TEXTS = {
    "name": (["Kernel_Name", "Function", "Direction"], "name"),
    "domain": (["Domain"], "category"),
    "details": ([], "extdata"),
}
_FIELDS = _NUMBERS | _AGENTS | _TEXTS
_VIEWS = {Kind.KERNEL_TRACE: "kernels", Kind.COPY_TRACE: "memory_copies", Kind.API_TRACE: "regions"}
_COPIES = {
    "HOST_TO_DEVICE": "HtoD", "DEVICE_TO_HOST": "DtoH", "DEVICE_TO_DEVICE": "DtoD",
    "HOST_TO_HOST": "HtoH",
}  # fmt: skip
_EVENT = ["start", "end", "correlation", "process"]


def _kernels(rows: pl.DataFrame, agents: Agents) -> pl.DataFrame:
    # AMD gives the grid in threads.
    blocks = ((pl.col(f"grid_{a}") / pl.col(f"block_{a}")).ceil() for a in "xyz")
    return rows.select(
        *_EVENT,
        "name",
        "shared_memory_bytes",
        kind=pl.lit("kernel"),
        device_index=agents.device_indexes(rows["agent"]),
        # Without HIP tracing every stream is 0, and only the queue tells them apart.
        stream=pl.when((pl.col("stream") != 0).any()).then("stream").otherwise("queue"),
        registers=pl.col("registers") + pl.col("accumulators").fill_null(0),
        grid_blocks=product(blocks),
        block_threads=product(pl.col(f"block_{a}") for a in "xyz"),
    )


def _copies(rows: pl.DataFrame, agents: Agents) -> pl.DataFrame:
    direction = pl.col("name").str.to_uppercase().str.strip_prefix("MEMORY_COPY_")
    source, destination = (agents.device_indexes(rows[end]) for end in ("source", "destination"))
    return rows.select(
        *_EVENT,
        "stream",
        "bytes",
        kind=pl.lit("memcpy"),
        name=pl.format("Memcpy {}", direction.replace(_COPIES)),
        device_index=pl.when(direction == "DEVICE_TO_HOST").then(source).otherwise(destination),
    ).filter(pl.col("name").ne_missing("Memcpy HtoH"))


def _add(timeline: Timeline, tables: dict[Kind, list[pl.DataFrame]], agents: Agents) -> None:
    timeline.activities += [_kernels(rows, agents) for rows in tables[Kind.KERNEL_TRACE]]
    timeline.activities += [_copies(rows, agents) for rows in tables[Kind.COPY_TRACE]]
    if not tables[Kind.API_TRACE]:
        return
    rows, domain = pl.concat(tables[Kind.API_TRACE]), pl.col("domain").str.to_uppercase()
    hip, hsa = (
        rows.filter(domain.str.starts_with(api)).select(*_EVENT, "name", "thread")
        for api in ("HIP_RUNTIME", "HSA")
    )
    timeline.calls.append(hip)
    timeline.activities = [from_hip_calls(a, hsa, hip, "process") for a in timeline.activities]
    # A database names the ROCTx function, and keeps the range's text beside it.
    name = pl.coalesce(pl.col("details").str.json_path_match("$.message"), "name")
    ranges = rows.filter(domain.str.starts_with("MARKER_CORE"))
    ranges = ranges.select("start", "end", "thread", name=name)
    timeline.ranges.append(ranges.filter(~pl.col("name").str.starts_with("roctx")))


def _read_csv(path: Path, kind: Kind, timeline: Timeline, options: ReadOptions) -> pl.DataFrame:
    types = {field: pl.Int64 if field in _NUMBERS else pl.String for field in _FIELDS}
    types = {**types, "start": INSTANT, "end": INSTANT}
    columns = {name: types[field] for field, (names, _) in _FIELDS.items() for name in names}
    table = read_table(path, SIGNATURES[kind], columns, options.limits, salvage=options.salvage)
    timeline.problems += table.problems
    timeline.facts.partial |= table.partial
    rows = table.frame.select(
        pl.coalesce(*(n for n in names if n in table.frame), pl.lit(None, types[field])).alias(
            field
        )
        for field, (names, _) in _FIELDS.items()
    )
    unnamed = rows["name"].null_count()
    timeline.problems += counted("unnamed_rows", "Rows with no name were left out.", unnamed)
    return rows.drop_nulls("name")


def _read_view(database: Database, view: str) -> pl.DataFrame:
    present, types = set(database.columns(view)), {}
    for field, (_, spellings) in _FIELDS.items():
        column = max(spellings.split(), key=present.__contains__)
        types[column] = pl.String if field in _TEXTS else pl.Int64
    return database.read(view, types).rename(dict(zip(types, _FIELDS, strict=True)))


def read_trace(source: Source, options: ReadOptions) -> tuple[Timeline, list[Path]]:
    """Also returns the files that were read."""
    files, timeline, agents = by_kind(source), Timeline([]), Agents()
    if files[Kind.ROCPD_TRACE]:
        read = [source.path, *journals(source.path)]
        with open_database(source.path, options.limits) as database:
            agents = database_agents(database, "absolute_index")
            timeline.facts.host = database_host(database)
            tables = {kind: [_read_view(database, view)] for kind, view in _VIEWS.items()}
    else:
        read = list(source.files)
        for path in files[Kind.AGENTS][:1]:
            with naming(path, source):
                agents, timeline.problems = read_agents(path, options.limits)
        tables = {kind: list[pl.DataFrame]() for kind in _VIEWS}
        for kind in _VIEWS:
            for path in files[kind]:
                with naming(path, source):
                    tables[kind].append(_read_csv(path, kind, timeline, options))
    _add(timeline, tables, agents)
    used = (index for frame in timeline.activities[:1] for index in frame["device_index"].unique())
    timeline.facts.device, problems = one_device(agents.devices(used))
    timeline.problems += problems
    return timeline, read
