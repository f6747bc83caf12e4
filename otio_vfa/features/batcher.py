"""Combining concurrent calls from several threads into one batch."""

import math
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class Batcher[Item, Result]:
    """Items that arrive while every runner is busy form the next batches, so none waits for one to fill.

    Args:
        process_batch: Returns a result for each item.
        runner_count: Number of batches that may run at once. Idle runners get equal shares.
        max_batch_size: Maximum number of items in a batch.
        collection_seconds: Time for which an idle runner waits for more items.
    """

    def __init__(
        self,
        process_batch: Callable[[list[Item]], list[Result]],
        runner_count: int = 1,
        max_batch_size: int = sys.maxsize,
        collection_seconds: float = 0,
    ) -> None:
        self._process_batch, self._max_batch_size = process_batch, max_batch_size
        self._collection_seconds, self._idle_count = collection_seconds, runner_count
        self._runners, self._lock = ThreadPoolExecutor(runner_count), threading.Lock()
        self._pending: list[tuple[Item, Future[Result]]] = []

    def __call__(self, item: Item) -> Result:
        future: Future[Result] = Future()
        with self._lock:
            self._pending.append((item, future))
        self._runners.submit(self._run_next_batch)
        return future.result()

    def _run_next_batch(self) -> None:
        if not self._pending:
            return
        if len(self._pending) < self._max_batch_size * self._idle_count:
            time.sleep(self._collection_seconds)
        with self._lock:
            size = min(math.ceil(len(self._pending) / self._idle_count), self._max_batch_size)
            batch, self._pending = self._pending[:size], self._pending[size:]
            self._idle_count -= 1
        if batch:
            self._run_batch(batch)
        with self._lock:
            self._idle_count += 1

    def _run_batch(self, batch: list[tuple[Item, Future[Result]]]) -> None:
        try:
            results = self._process_batch([item for item, _ in batch])
        except Exception as error:  # each caller raises it
            for _, future in batch:
                future.set_exception(error)
        else:
            for (_, future), result in zip(batch, results, strict=True):
                future.set_result(result)
