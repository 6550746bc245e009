"""Java starts Spark sooner from an archive of its classes.

Making one takes most of a minute, so only an engine that is kept warm does it, once, while it has nothing to do.
"""

import contextlib
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pyspark

_CLASS_LIST = "classes.txt"
"""In the home, which is the working folder."""


class ClassArchive:
    def __init__(self, java: str, cache: str, jars: list[str]) -> None:
        self._java = Path(shutil.which(java) or java).resolve()
        # An archive fits one build of Java and one class path.
        fit = repr([self._java, self._java.stat().st_mtime, jars, pyspark.__file__])
        self._family = f"classes-{pyspark.__version__}-"
        self._path = Path(cache, f"{self._family}{hashlib.sha256(fit.encode()).hexdigest()[:12]}.jsa")
        self._draft = self._path.with_suffix(f".{os.getpid()}.partial")
        self.is_wanted = not self._path.exists()
        self._maker: subprocess.Popen[bytes] | None = None

    def java_option(self) -> str:
        if self.is_wanted:
            return f"-XX:DumpLoadedClassList={_CLASS_LIST}"
        return '"-XX:SharedArchiveFile={}"'.format(str(self._path).replace("\\", "\\\\").replace('"', '\\"'))

    def begin(self, class_path: str) -> None:
        """From the classes that the engine has loaded so far."""
        self.is_wanted = False
        with contextlib.suppress(OSError):  # the cache may be read-only
            for outdated in set(self._path.parent.glob(f"{self._family}*")) - {self._path}:
                outdated.unlink()
            whole_lines = Path(_CLASS_LIST).read_bytes().rpartition(b"\n")[0]
            Path(f"whole-{_CLASS_LIST}").write_bytes(whole_lines + b"\n")
            files = [f"-XX:SharedClassListFile=whole-{_CLASS_LIST}", f"-XX:SharedArchiveFile={self._draft}"]
            self._maker = subprocess.Popen(
                ["nice", "-n", "19", self._java, "-Xshare:dump", "-XX:+UseParallelGC", *files, "-cp", class_path],
                stdout=subprocess.DEVNULL,
            )

    def keep_if_made(self) -> None:
        if self._maker and self._maker.poll() is not None:
            if self._maker.returncode == 0:
                with contextlib.suppress(OSError):
                    self._draft.replace(self._path)
            self.abandon()

    def abandon(self) -> None:
        if self._maker:
            self._maker.kill()
            self._maker.wait()
            self._draft.unlink(missing_ok=True)
            self._maker = None
