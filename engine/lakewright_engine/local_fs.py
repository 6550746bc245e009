"""The file utilities that the platforms share, on a local disk. Each adds its own entries and signatures."""

import shutil
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace


class LocalFs:
    def __init__(self) -> None:
        self.locate: Callable[[str], Path] = lambda path: Path(path.removeprefix("file:"))

    def ls(self, path: str) -> list[SimpleNamespace]:
        folder = self.locate(path)
        entries = []
        for child in [folder] if folder.is_file() else sorted(folder.iterdir()):
            try:
                stat = child.stat()
            except FileNotFoundError:
                continue
            full = path if child == folder else f"{path.rstrip('/')}/{child.name}"
            entries.append(self._entry(full, child.name, child.is_dir(), stat.st_size, stat.st_mtime_ns // 1_000_000))
        return entries

    def _entry(self, path: str, name: str, is_folder: bool, size: int, modified: int) -> SimpleNamespace:
        raise NotImplementedError

    def head(self, path: str, max_bytes: int = 65536) -> str:
        with self.locate(path).open("rb") as file:
            return file.read(min(max_bytes, self.locate(path).stat().st_size)).decode("utf-8", "replace")

    def put(self, path: str, text: str, overwrite: bool = False) -> bool:
        file = self.locate(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("wb" if overwrite else "xb") as opened:
            opened.write(text.encode())
        return True

    def mkdirs(self, path: str) -> bool:
        self.locate(path).mkdir(parents=True, exist_ok=True)
        return True

    def cp(self, source: str, destination: str, recurse: bool = False) -> bool:
        old, new = self.locate(source), self.locate(destination)
        new.parent.mkdir(parents=True, exist_ok=True)
        if recurse and old.is_dir():
            shutil.copytree(old, new, dirs_exist_ok=True)
        else:
            shutil.copyfile(old, new)
        return True

    def rm(self, path: str, recurse: bool = False) -> bool:
        doomed = self.locate(path)
        if not doomed.is_dir():
            existed = doomed.exists()
            doomed.unlink(missing_ok=True)
            return existed
        if recurse:
            shutil.rmtree(doomed)
        else:
            doomed.rmdir()
        return True
