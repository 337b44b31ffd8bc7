"""Runs functions in another process, since a fault on the GPU spoils the process that caused it."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent import futures
from typing import TypeVar

T = TypeVar("T")


class Worker:
    """One process, which is replaced after a function raises, crashes or hangs."""

    def __init__(self) -> None:
        self._pool: futures.ProcessPoolExecutor | None = None
        self._pid = 0

    def run(self, function: Callable[[], T], timeout: float | None = None) -> T:
        if self._pool is None:
            self._pool = futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            self._pid = self._pool.submit(os.getpid).result()
        future = self._pool.submit(function)
        try:
            return future.result(timeout)
        except BaseException:
            if not future.done():
                os.kill(self._pid, signal.SIGKILL)
            self.close()
            raise

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()
            self._pool = None
