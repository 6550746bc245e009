"""Sends each format's reading function to another process, as Spark would, and prints the verdicts that it gives there.

Reads [cells, [[step body, path], ...]]. PySpark pickles what a notebook defines by value, with all that it refers to.
"""

import contextlib
import json
import pickle
import subprocess
import sys
import tempfile
import textwrap
from unittest import mock

from pyspark import cloudpickle

EXECUTOR = """import json, pickle, sys
print(json.dumps([json.loads(pickle.loads(function)(0))[0] for function in pickle.load(sys.stdin.buffer)]))"""


class Sent(Exception):
    pass


def sent_by(notebook, body, path, work_folder):
    def udf(function, *_, **__):
        raise Sent(cloudpickle.dumps(function))

    def load(_step, file_format, writers):
        step = mock.MagicMock()
        step.run.files.url, step.run.host.mount_cache_seconds = str, 0
        file = notebook["LandedFile"](notebook["FileEntry"](path, "file", False, 1, 0), "file", {})
        parts = [(writer.format, []) for writer in writers] if isinstance(writers, list) else []
        notebook["ReadingJob"](step, file_format, work_folder).read([file], [path], [], parts)

    try:
        with mock.patch("pyspark.sql.functions.udf", udf):
            exec(textwrap.dedent(body), {**notebook, "step": None, "load_files": load, "load_parts": load})
    except Sent as sent:
        return sent.args[0]


cells, formats = json.load(sys.stdin)
notebook = {"__name__": "__main__"}
with contextlib.redirect_stdout(sys.stderr):
    for cell in cells:
        exec(cell, notebook)
with tempfile.TemporaryDirectory() as work:
    functions = [sent_by(notebook, body, path, work) for body, path in formats]
    subprocess.run([sys.executable, "-c", EXECUTOR], input=pickle.dumps(functions), check=True)
