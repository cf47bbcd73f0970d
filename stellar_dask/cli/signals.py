"""Ctrl-C and SIGTERM unwind the command, so that locks and clusters are let go."""

import signal
import sys
import threading


class Stopped(BaseException):
    """Not a KeyboardInterrupt, which typer would swallow."""

    def __init__(self, number: int) -> None:
        self.number = number


def stop_on_signals() -> None:
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    sys.unraisablehook = _stop_again


def _stop(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_DFL)  # A second signal ends the process at once.
    raise Stopped(number)


def _stop_again(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that lands in a finaliser or a collector's callback."""
    stopped = unraisable.exc_value
    if isinstance(stopped, Stopped):
        signal.signal(stopped.number, _stop)
        threading.Timer(0.01, signal.raise_signal, [stopped.number]).start()
    else:
        sys.__unraisablehook__(unraisable)
