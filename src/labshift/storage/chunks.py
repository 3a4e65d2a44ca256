"""Each replication's rows, as Parquet files that are either whole or absent."""

import re
from hashlib import blake2b
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labshift.simulation.factorial import (
    Chunk,
    Factorial,
    Replications,
    scenario_table,
    stored_name,
)
from labshift.storage.run_folder import RunFolder

PATTERN = "chunks/rows-*.parquet"
FORMAT_VERSION = 1

_NAME = re.compile(r"rows-(\d+)-(\d+)-(\d+)-([0-9a-f]+)\.parquet")


class ChunkStore:
    """A file's name holds a checksum of its bytes, its place and the run's identity.

    So a chunk that is damaged, renamed or from another study is noticed, and computed again.

    Attributes:
        damaged: How many files were discarded on opening.
    """

    def __init__(self, folder: RunFolder, study: Factorial, identity: str) -> None:
        self._folder, self._study, self._identity = folder, study, identity
        self._columns = [stored_name(metric) for metric in study.metrics]
        self._models = pa.array([recipe.name for recipe in study.recipes])
        grid = scenario_table(study).drop(columns="bayes_limit")
        self._grid = pa.Table.from_pandas(grid, preserve_index=False)
        self._paths: dict[Chunk, Path] = {}
        self.damaged = 0
        for path in sorted(folder.path.glob(PATTERN)):
            self._admit(path)

    def chunks(self) -> list[Chunk]:
        return list(self._paths)

    def read(self, chunk: Chunk) -> Replications:
        wanted = [*self._columns, "converged", "failure"]
        with pq.ParquetFile(self._paths[chunk]) as file:
            table = file.read(wanted, use_threads=False)
        shape = (-1, len(self._models), chunk.size)
        values = np.stack([table[name].to_numpy().reshape(shape) for name in self._columns])
        failed = table["failure"].is_valid().to_numpy().reshape(shape)
        places = zip(*(axis.tolist() for axis in failed.nonzero()), strict=True)
        failures = dict(zip(places, table["failure"].drop_null().to_pylist(), strict=True))
        return Replications(
            chunk, values, table["converged"].to_numpy().reshape(shape)[0], failures
        )

    def write(self, rows: Replications) -> None:
        sink = pa.BufferOutputStream()
        labels = [*self._grid.column_names, "model", "failure"]
        pq.write_table(self._table(rows), sink, use_dictionary=labels, write_statistics=False)
        content = sink.getvalue()
        path = self._folder.path / "chunks" / self._name(rows.chunk, content)
        path.parent.mkdir(exist_ok=True)
        aside = self._folder.staging / path.name
        aside.write_bytes(content)
        self._paths[rows.chunk] = aside.replace(path)

    def _table(self, rows: Replications) -> pa.Table:
        shape = rows.values.shape[1:]
        place, model, offset = np.indices(shape).reshape(3, -1)
        positions = np.array(self._study.groups[rows.chunk.group].positions)
        failure = pa.nulls(len(offset), pa.string())
        if rows.failures:
            failure = pa.array([rows.failures.get(where) for where in np.ndindex(shape)])
        grid = self._grid.take(positions[place])
        columns = {
            **dict(zip(grid.column_names, grid.columns, strict=True)),
            "model": self._models.take(model),
            "replication": (offset + rows.chunk.start + 1).astype(np.int32),
            **{name: part.ravel() for name, part in zip(self._columns, rows.values, strict=True)},
            "converged": np.broadcast_to(rows.converged, shape).ravel(),
            "failure": failure,
        }
        return pa.table(columns, metadata={"labshift_chunk_version": str(FORMAT_VERSION)})

    def _admit(self, path: Path) -> None:
        if match := _NAME.fullmatch(path.name):
            chunk = Chunk(int(match[1]) - 1, int(match[2]) - 1, int(match[3]))
            if path.name == self._name(chunk, path.read_bytes()):
                self._paths[chunk] = path
                return
        path.unlink()
        self.damaged += 1

    def _name(self, chunk: Chunk, content: bytes | pa.Buffer) -> str:
        place = f"{chunk.group + 1:04d}-{chunk.start + 1:08d}-{chunk.stop:08d}"
        digest = blake2b(f"{FORMAT_VERSION} {self._identity} {place}".encode(), digest_size=8)
        digest.update(content)
        return f"rows-{place}-{digest.hexdigest()}.parquet"
