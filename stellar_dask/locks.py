"""One writer at a time in a folder, on any file system or object store.

Each writer puts down its own lock file and then looks for others, so no atomic
operation is needed. A lock is alive if its process is (on this host) or if its
heartbeat moves (on another), so a dead run never blocks the next.
"""

import json
import os
import re
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace

import psutil

from stellar_dask.errors import ClusterError, ResultError
from stellar_dask.storage import Folder

LOCK_PREFIX = "_lock."
HEARTBEAT_SECONDS = 2.0
SILENCE_SECONDS = 20.0
_OUR_NAME = re.compile(r"_lock\.[0-9a-f]{16}")


@dataclass(frozen=True)
class Holder:
    host: str
    pid: int
    started: float
    heartbeat: float

    def __str__(self) -> str:
        return f"process {self.pid} on {self.host}"

    @property
    def is_here(self) -> bool:
        return self.host == socket.gethostname()

    def seems_alive(self) -> bool:
        """A quick answer; for another host it trusts that host's clock."""
        if not self.is_here:
            return time.time() - self.heartbeat < SILENCE_SECONDS
        try:
            process = psutil.Process(self.pid)
            is_same = abs(process.create_time() - self.started) < 2
            return is_same and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False
        except psutil.AccessDenied:
            return time.time() - self.heartbeat < SILENCE_SECONDS


def holders(folder: Folder) -> dict[str, Holder]:
    """Every readable lock in the folder, alive or not, by file name."""
    found = {}
    for name in folder.sizes():
        if name.startswith(LOCK_PREFIX):
            with suppress(ValueError, TypeError, KeyError, OverflowError):
                stored = json.loads(folder.read(name) or "")
                times = float(stored["started"]), float(stored["heartbeat"])
                if 0 < (pid := int(stored["pid"])) < 2**31:
                    found[name] = Holder(str(stored["host"]), pid, *times)
    return found


@dataclass(frozen=True)
class Lock:
    """Our lock file, by which a worker also knows that it has the right folder."""

    folder: Folder
    name: str

    def check(self) -> None:
        """Refuse a worker that has its own disk, or whose job has ended."""
        if not self.folder.has(self.name):
            raise ClusterError(
                f"A worker does not see the same {self.folder.url} as this machine. "
                "Write to a file system that all share, or to an object store; and "
                "check that no other run has taken the folder."
            )


@contextmanager
def locked(folder: Folder) -> Iterator[Lock]:
    """Create and hold the folder.

    A folder that we created and left empty is removed again.
    """
    name = LOCK_PREFIX + secrets.token_hex(8)
    me = Holder(socket.gethostname(), os.getpid(), psutil.Process().create_time(), 0)
    released = threading.Event()

    def beat() -> None:
        folder.write_json(name, asdict(replace(me, heartbeat=time.time())))

    def keep_beating() -> None:
        while not released.wait(HEARTBEAT_SECONDS):
            # The next beat may get through, and the run itself reports a full disk.
            with suppress(Exception):
                if folder.has(name):  # Or else another run has taken us for dead.
                    beat()

    is_new = not folder.has("")
    heart = threading.Thread(target=keep_beating, daemon=True)
    folder.create()
    beat()
    heart.start()
    try:
        _clear_others(folder, name)
        yield Lock(folder, name)
    finally:
        released.set()
        heart.join()
        folder.remove(name)
        if is_new:
            folder.remove_if_empty()


def _clear_others(folder: Folder, ours: str) -> None:
    known = holders(folder)
    for name in {*known, *filter(_OUR_NAME.fullmatch, folder.sizes())} - {ours}:
        holder = known.get(name)
        if holder is None:  # It is damaged, and a live writer would soon rewrite it.
            is_alive = _is_beating(folder, name, 2 * HEARTBEAT_SECONDS)
        elif holder.is_here:
            is_alive = holder.seems_alive()
        else:
            is_alive = _is_beating(folder, name, SILENCE_SECONDS)
        if is_alive:
            raise ResultError(
                f"{folder.url} is busy: {holder or 'another run'} is writing to it. "
                "Wait for that run, stop it, or choose another folder."
            )
        folder.remove(name)


def _is_beating(folder: Folder, name: str, seconds: float) -> bool:
    """Watch for a change, since two hosts' clocks may disagree."""
    first = folder.read(name)
    deadline = time.monotonic() + seconds
    while first is not None and time.monotonic() < deadline:
        time.sleep(HEARTBEAT_SECONDS / 4)
        if (latest := folder.read(name)) != first:
            return latest is not None
    return False
