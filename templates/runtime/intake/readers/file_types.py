"""The reader of each file type. src/project/formats/file-types/index.ts lists their schemas."""

from typing import Any

from .csv_reader import CsvReader
from .json_reader import JsonReader
from .reader import Reader

_READER_LIST: list[type[Reader[Any]]] = [
    CsvReader,
    JsonReader,
]
READERS = {reader.type_name: reader for reader in _READER_LIST}
