"""Prints the files under a folder that hold any of some texts: plain, or in gzip, zip, workbooks or Parquet."""

import gzip
import io
import json
import sys
import zipfile
from pathlib import Path

from pyarrow import parquet


def unpacked(data):
    yield data.replace(b"\0", b"")
    if data[:2] == b"\x1f\x8b":
        yield from unpacked(gzip.decompress(data))
    elif data[:4] == b"PK\x03\x04":
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for name in archive.namelist():
                yield from unpacked(archive.read(name))
    elif data[:4] == b"PAR1":
        table = parquet.ParquetFile(io.BytesIO(data)).read(use_threads=False)
        texts = [column for column in table.columns if "timestamp" not in str(column.type)]
        yield str([column.to_pylist() for column in texts]).encode()


root, *texts = sys.argv[1:]
found = [
    str(path.relative_to(root))
    for path in sorted(Path(root).rglob("*"))
    if path.is_file() and any(text.encode() in data for data in unpacked(path.read_bytes()) for text in texts)
]
print(json.dumps(found))
