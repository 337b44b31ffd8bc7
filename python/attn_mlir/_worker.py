"""Runs functions in another process, since a fault on the GPU spoils the process that caused it."""

import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

_T = TypeVar("_T")

_START_SECONDS = 300

# A process that is stuck in the GPU's driver can outlive SIGKILL.
_EXIT_SECONDS = 10


class WorkerError(Exception):
    """The function raised, crashed or took too long."""


class Worker:
    """One process, which is replaced after a function raises, crashes or hangs."""

    def __init__(self) -> None:
        self._child: tuple[BaseProcess, Connection] | None = None

    def run(self, function: Callable[[], _T], timeout: float | None = None) -> _T:
        """The time limit does not count the start of a new process."""
        process, pipe = self._child = self._child or _start()
        try:
            _receive(pipe, _START_SECONDS)
            pipe.send(function)
            result: _T | WorkerError = _receive(pipe, timeout)
            if isinstance(result, WorkerError):
                raise result
            return result
        except (EOFError, ConnectionError):
            process.join(_EXIT_SECONDS)
            self.close()
            raise WorkerError(f"the process {_fate(process.exitcode)}") from None
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._child is not None:
            (process, pipe), self._child = self._child, None
            process.kill()
            process.join(_EXIT_SECONDS)
            pipe.close()


def _start() -> tuple[BaseProcess, Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,))
    process.start()
    theirs.close()
    return process, ours


def _receive(pipe: Connection, timeout: float | None) -> Any:
    if not pipe.poll(timeout):
        raise WorkerError(f"no result in {timeout:g} s")
    return pipe.recv()


def _serve(pipe: Connection) -> None:
    while True:
        pipe.send("ready")
        function = pipe.recv()
        try:
            pipe.send(function())
        except Exception as error:
            pipe.send(WorkerError(f"{type(error).__name__}: {error}"))


def _fate(exit_code: int | None) -> str:
    if exit_code is not None and exit_code < 0:
        return f"was ended by signal {-exit_code} ({signal.strsignal(-exit_code)})"
    return f"exited with status {exit_code}"
