"""Runs the executors' half of file intake without Spark. Reads [[step body, path], ...] and prints the verdicts."""

import json
import sys
import tempfile
import textwrap
from pathlib import Path

from runtime.intake import definition, findings
from runtime.intake.readers import splits as parts
from runtime.intake.validation import validate_file as reader


def stored(text):
    if not text:
        return None
    for special, escape in reversed(reader.STAGED_ESCAPES):
        text = text.replace(escape, special.strip("\0"))
    return text


def read(body, path):
    names = {**vars(definition), "step": None, "Target": lambda *_, **__: None, "load_files": lambda *_: None}
    exec(textwrap.dedent(body), names)
    with tempfile.TemporaryDirectory() as work:
        order = reader.ReadOrder(names["files"], [], [path], [{}], work, 50, True)
        verdict = json.loads(reader.read_landed_file(order, parts.FilePart(0)))
        rows = [line.split("\0") for line in Path(work, "rows/0_0.txt").read_bytes().decode().split("\n")[:-1]]
    kinds = [kind for kind, _, _ in verdict["counts"]]
    verdict["outcome"] = min(kinds, key=findings.REJECTIONS.index) if verdict["is_refused"] else "loaded"
    verdict["values"] = [list(map(stored, row[3:])) for row in rows if not row[2]]
    verdict["lines"] = [int(row[1]) for row in rows if not row[2]]
    return verdict


json.dump([read(*request) for request in json.load(sys.stdin)], sys.stdout)
