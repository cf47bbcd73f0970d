"""Local workers fork from one process that has already imported what they need."""

import multiprocessing


def start_method() -> str:
    """A fork server is the whole program's, so only the program may choose one."""
    chosen = multiprocessing.get_start_method(allow_none=True)
    return "forkserver" if chosen == "forkserver" else "spawn"


def start_fork_server() -> None:
    """If there is to be one, it imports for the workers while we import Dask."""
    if start_method() == "forkserver":
        from multiprocessing import forkserver

        forkserver.set_forkserver_preload(["stellar_dask.runner.worker_start"])
        forkserver.ensure_running()
