"""One writer at a time in a folder, on any file system or object store.

Each writer puts down its own lock file and then looks for others, so no atomic
operation is needed. A lock is alive if its process is (on this host) or if its
heartbeat moves (on another), so a dead run never blocks the next.
"""

import json
import os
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


def holders(folder: Folder) -> dict[str, Holder]:
    """Every lock in the folder, alive or not, by file name."""
    contents = {n: folder.read(n) for n in folder.sizes() if n.startswith(LOCK_PREFIX)}
    return {name: Holder(**json.loads(text)) for name, text in contents.items() if text}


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
                "Write to a file system that all share, or to an object store."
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
            with suppress(OSError):  # The run itself reports a full disk.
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
    for name, holder in holders(folder).items():
        if name == ours:
            continue
        if holder.seems_alive() if holder.is_here else _is_beating(folder, name):
            raise ResultError(
                f"{folder.url} is busy: {holder} is writing to it. Wait for that run, "
                "stop it, or choose another folder."
            )
        folder.remove(name)


def _is_beating(folder: Folder, name: str) -> bool:
    """Watch for a change, since two hosts' clocks may disagree."""
    first = folder.read(name)
    deadline = time.monotonic() + SILENCE_SECONDS
    while first and time.monotonic() < deadline:
        time.sleep(HEARTBEAT_SECONDS / 4)
        if (latest := folder.read(name)) != first:
            return latest is not None
    return False
