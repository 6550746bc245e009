"""What Fabric does to a notebook, or may. An Execution plugin that follows ../engine-plugin.py, with these options:

files                     the local folder behind the lakehouse's Files
cache                     a folder for what the mount remembers, from one execution to the next
shortcuts                 by local folder, whether the shortcut's connection may delete
executors_have_mount      otherwise only the driver has it
loses_rows_in             a part of a work folder's path, where only the first row written through the mount arrives
refuses_temp_view_writes  fails SQL that writes into a three-part name from a temporary view
token                     what `getToken` gives for the audience pbi
"""

import functools
import re
import shutil
import uuid
from pathlib import Path

_NAME_PART = r"(?:`(?:``|[^`])*`|\w+)"
_THREE_PART_WRITE = re.compile(
    rf"\s*(?:INSERT (?:INTO|OVERWRITE)(?: TABLE)?|MERGE INTO|CREATE(?: OR REPLACE)? TABLE(?: IF NOT EXISTS)?)\s+"
    rf"({_NAME_PART}\.{_NAME_PART})\.{_NAME_PART}",
    re.IGNORECASE,
)


class DriversPath(str):
    """It leads nowhere once it has been sent to an executor."""

    def __reduce__(self):
        return str, (f"{self}/not mounted",)


class Mount:
    """The worst case: it never looks again at a file that it has served, or at a folder that was removed past it."""

    def __init__(self, options):
        self._files, self._cache, self._execution = Path(options["files"]), Path(options["cache"]), uuid.uuid4().hex
        self._path_type = str if options["executors_have_mount"] else DriversPath

    def path(self, local):
        real = Path(local)
        cached = self._cache / "files" / real.relative_to(self._files)
        if real.is_file() and not cached.exists():
            cached.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(real, cached)
        is_cached = cached.is_file() or (not real.exists() and self._was_seen_earlier(local))
        return self._path_type(cached if is_cached else real)

    def _was_seen_earlier(self, local):
        first_seen = self._cache / "folders" / uuid.uuid5(uuid.NAMESPACE_URL, local).hex
        if not first_seen.exists():
            first_seen.parent.mkdir(parents=True, exist_ok=True)
            first_seen.write_text(self._execution)
        return first_seen.read_text() != self._execution


def _imitate_mount(namespace, fs, options):
    mount, locate, listing = Mount(options), fs.locate, fs.ls

    def locate_and_mount(path):
        local = locate(path)  # which has redirected `mounted_path` to the local folder
        direct = namespace.get("mounted_path")
        if direct and not hasattr(direct, "mount"):
            namespace["mounted_path"] = functools.wraps(direct)(lambda url: mount.path(direct(url)))
            namespace["mounted_path"].mount = mount
        return local

    def lose_rows_and_list(path):
        for file in Path(options["files"]).glob(f"_lakewright/**/{options['loses_rows_in']}/*/rows/*"):
            if options["loses_rows_in"] in path:
                file.write_text("".join(file.read_text().splitlines(True)[:1]))
        return listing(path)

    fs.locate = locate_and_mount
    if options.get("loses_rows_in"):
        fs.ls = lose_rows_and_list


def _imitate_shortcuts(fs, shortcuts):
    move, remove = fs.mv, fs.rm

    def shortcut_of(path):
        return next((folder for folder in shortcuts if fs.locate(path).is_relative_to(folder)), None)

    def mv(source, destination, *flags):
        return shortcut_of(source) == shortcut_of(destination) and move(source, destination, *flags)

    def rm(path, *flags):
        if not shortcuts.get(shortcut_of(path), True):
            raise RuntimeError(f'Operation failed: "Forbidden", 403, DELETE, {path}, AuthorizationPermissionMismatch')
        return remove(path, *flags)

    fs.mv, fs.rm = mv, rm


def _refuse_temp_view_writes(spark):
    execute = spark.sql

    def sql(text, *more, **named):
        if write := _THREE_PART_WRITE.match(text):
            views = spark._jsparkSession.sessionState().catalog().getTempViewNames().mkString(" ").split()
            if not set(views).isdisjoint(re.findall(r"\w+", text.lower())):
                cause = f"spark_catalog requires a single-part namespace, but got {write[1]}."
                raise RuntimeError(f"[REQUIRES_SINGLE_PART_NAMESPACE] {cause}")
        return execute(text, *more, **named)

    spark.sql = sql


def prepare(namespace, options):
    fs = namespace["notebookutils"].fs
    namespace["notebookutils"].credentials.getToken = {"pbi": options["token"]}.__getitem__
    _imitate_mount(namespace, fs, options)
    _imitate_shortcuts(fs, options["shortcuts"])
    if options["refuses_temp_view_writes"]:
        _refuse_temp_view_writes(namespace["spark"])
