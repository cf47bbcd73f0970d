"""Sending the model to each worker once, including workers that join late."""

from contextlib import ExitStack

from distributed import Worker, WorkerPlugin

from stellar_dask.inference.model_file import model_from_bytes
from stellar_dask.runner.resident import resident


class ModelPlugin(WorkerPlugin):
    """Carries the file's bytes, so a worker need not see the file."""

    def __init__(self, content: bytes, key: str) -> None:
        self.content = content
        self.key = key

    def setup(self, worker: Worker) -> None:
        self.held = ExitStack()
        model = model_from_bytes(self.content, "the broadcast model")
        self.held.enter_context(resident(model, self.key))

    def teardown(self, worker: Worker) -> None:
        self.held.close()
