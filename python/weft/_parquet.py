"""Writes a reader's tables as Parquet files, through pyarrow."""

import hashlib
import os
import re
import urllib.parse
import uuid
from pathlib import Path
from typing import Any

from ._columns import require

_MAX_FOLDER_LENGTH = 200


def digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:20]


def folder_name(table: str) -> str:
    """An event's name comes from the trace, so it must not lead out of the folder, or hide its own."""
    name = re.sub(r"^[._]", lambda found: f"%{ord(found[0]):02X}", urllib.parse.quote(table, safe=":"))
    return name if 0 < len(name) <= _MAX_FOLDER_LENGTH else f"{name[:_MAX_FOLDER_LENGTH]}%%{digest(table)}"


def batches_of(table: object) -> Any:
    return require("pyarrow").RecordBatchReader.from_stream(table)


def write(table: object, path: Path) -> int:
    """Returns the number of rows. The file appears only once it is whole."""
    parquet = require("pyarrow.parquet")
    unfinished = path.with_name(f".{uuid.uuid4().hex}")
    rows = 0
    with batches_of(table) as batches:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            # Given a path, pyarrow would take a colon in it for a URI's.
            with (
                unfinished.open("xb") as file,
                parquet.ParquetWriter(file, batches.schema, compression="zstd") as writer,
            ):
                for batch in batches:
                    writer.write_batch(batch)
                    rows += batch.num_rows
            os.replace(unfinished, path)
        finally:
            unfinished.unlink(missing_ok=True)
    return rows
