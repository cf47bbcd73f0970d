"""Imported only by the fork server, from which local workers then start at once."""

import gc
import os
import signal
from importlib import import_module

# Ctrl-C reaches the whole process group, but only the client should act on it.
signal.signal(signal.SIGINT, signal.SIG_IGN)
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
# Arrow's own allocator gives back each batch's pages, and faults them in again.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")

gc.disable()
# Dask imports pandas on every worker, to report its version.
for _module in (
    "stellar_dask.runner.run",
    "stellar_dask.runner.cluster.dask",
    "pandas",
):
    import_module(_module)
gc.freeze()
gc.enable()
