"""Where a lake is, and the few files in it that are not Delta tables."""

import os
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import fsspec

from . import s3
from .errors import StorageError, UsageError
from .files import replacing

# delta-rs and DuckDB take a path for a URL, and these do not survive that.
_UNUSABLE = re.compile(r"[\[\]|?\\^\x00-\x1f\ud800-\udfff]|%[0-9a-fA-F]{2}")


@dataclass(frozen=True)
class Location:
    # An absolute path, or s3://bucket/prefix.
    root: str

    @classmethod
    def of(cls, lake: str | os.PathLike[str] | None) -> "Location":
        given = os.fspath(lake) if lake else os.environ.get("KERNELLAKE_LAKE") or "lake"
        scheme, path = fsspec.core.split_protocol(given)
        if scheme in (None, "file"):
            root = os.path.realpath(Path(unquote(path) if scheme else path).expanduser())
        else:
            root = s3.checked_url(given)
        if unusable := _UNUSABLE.search(root):
            raise UsageError(
                f"{root}: a lake cannot be kept under a path with {unusable[0]!r} in it. "
                "Choose another folder for the lake."
            )
        return cls(root)

    @property
    def local(self) -> bool:
        return not s3.is_url(self.root)

    @property
    def storage_options(self) -> dict[str, str] | None:
        return None if self.local else s3.options()

    @property
    def filesystem(self) -> Any:
        return fsspec.filesystem("file") if self.local else s3.filesystem()

    def table_uri(self, table: str) -> str:
        return f"{self.root}/tables/{table}"

    def read(self, name: str) -> bytes | None:
        path = f"{self.root}/{name}"
        try:
            return Path(path).read_bytes() if self.local else s3.read(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise StorageError(f"{path} cannot be read: {error.strerror or error}") from None

    def sizes(self, folder: str, names: Sequence[str]) -> dict[str, int]:
        """Of those of the folder's files that are there. Other engines write into subfolders."""
        if self.local:
            paths = {name: Path(folder, name) for name in names}
            return {name: path.stat().st_size for name, path in paths.items() if path.exists()}
        found: dict[str, int] = {}
        for below in {posixpath.dirname(name) for name in names}:
            with s3.as_os_errors(), suppress(FileNotFoundError):
                for entry in s3.filesystem().ls(posixpath.join(folder, below), detail=True):
                    found[posixpath.join(below, posixpath.basename(entry["name"]))] = entry["size"]
        return {name: found[name] for name in names if name in found}

    def write(self, name: str, content: bytes) -> None:
        """Replaces the file in one step, durably."""
        if self.local:
            with replacing(Path(self.root, name)) as draft:
                draft.write_bytes(content)
        else:
            with s3.as_os_errors():
                s3.filesystem().pipe_file(f"{self.root}/{name}", content)
