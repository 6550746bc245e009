"""Starts the engine for one home. Its options arrive as JSON in the first argument."""

import fcntl
import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

from .class_archive import ClassArchive
from .masking import MaskedStream
from .server import EngineServer
from .sessions import EngineOptions, Sessions

HOME_IS_TAKEN = 75


def main() -> None:
    options = EngineOptions(**json.loads(sys.argv[1]))
    home = Path(options.home)
    lock = os.open(home / "engine.lock", os.O_CREAT | os.O_RDWR)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        sys.exit(HOME_IS_TAKEN)
    address_file, busy_mark = home / "engine.json", home / "engine.busy"
    address_file.unlink(missing_ok=True)
    sys.stdout, sys.stderr = MaskedStream(sys.stdout), MaskedStream(sys.stderr)

    # An engine started for one command has its input held open by that command, for as long as it lives.
    owner = threading.Thread(target=sys.stdin.read, daemon=True)
    owner.start()
    archive = ClassArchive(options.java, options.cache, options.jars)
    sessions = Sessions(options, archive.java_option(), after_crash=busy_mark.exists())
    busy_mark.touch()
    server = EngineServer(sessions, options.idle_seconds)
    signal.signal(signal.SIGTERM, lambda *_: server.stop_asked.set())
    threading.Thread(target=server.serve_forever, daemon=True).start()
    draft = home / "engine.json.new"
    with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        json.dump({"port": server.server_address[1], "token": server.token}, file)
    draft.replace(address_file)

    while not (server.stop_asked.is_set() or server.is_idle(not owner.is_alive())) and sessions.is_alive():
        if archive.is_wanted and server.rests_after_work():
            archive.begin(sessions.class_path())
        archive.keep_if_made()
        time.sleep(0.05)
    archive.abandon()
    address_file.unlink(missing_ok=True)
    if server.executing == 0 and sessions.is_alive():
        sessions.stop()
        busy_mark.unlink(missing_ok=True)
    else:
        sessions.kill()
    os._exit(0)


if __name__ == "__main__":
    main()
