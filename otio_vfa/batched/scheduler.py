"""Cooperative scheduling of sequential tasks, so that their requests are served in batches.

Each task is a greenlet, so it is ordinary blocking code: the tracker is the one that a CPU runs.
"""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, NamedTuple

from greenlet import getcurrent, greenlet

type BatchFunction[Item, Result] = Callable[[list[Item]], Sequence[Result]]

# Waiting for this many batches counts as one more request, so that a rare request does not starve.
_AGING_BATCH_COUNT = 5


class _Request(NamedTuple):
    task: greenlet
    item: Any
    batch_index: int  # the number of batches that had run when it was made


class BatchScheduler:
    """Runs tasks in the calling thread. `request` and `wait_for` may be called only by a task."""

    def __init__(self) -> None:
        self._requests: dict[BatchFunction[Any, Any], list[_Request]] = {}
        self._blocked_tasks: dict[Future[Any], greenlet] = {}
        self._batch_count = 0

    def run_tasks[Result](
        self, tasks: Sequence[Callable[[], Result]], max_active_count: int
    ) -> list[Result | Exception]:
        """Return the result or the exception of each of `tasks`, of which `max_active_count` overlap."""
        outcomes: dict[int, Result | Exception] = {}

        def run_task(index: int) -> None:
            try:
                outcomes[index] = tasks[index]()
            except Exception as error:  # one damaged file must not fail the other tasks
                outcomes[index] = error

        queued_indices = deque(range(len(tasks)))
        while len(outcomes) < len(tasks):
            active_count = len(tasks) - len(queued_indices) - len(outcomes)
            if queued_indices and active_count < max_active_count:
                greenlet(run_task).switch(queued_indices.popleft())
            elif completed := [future for future in self._blocked_tasks if future.done()]:
                for future in completed:
                    self._blocked_tasks.pop(future).switch()
            elif self._requests:
                self._run_batch()
            else:
                wait(self._blocked_tasks, return_when=FIRST_COMPLETED)
        return [outcomes[index] for index in range(len(tasks))]

    def request[Item, Result](self, function: BatchFunction[Item, Result], item: Item) -> Result:
        """Return the result for `item` of one call of `function` on the items of several tasks."""
        request = _Request(getcurrent(), item, self._batch_count)
        self._requests.setdefault(function, []).append(request)
        return _suspend_task()

    def wait_for[Result](self, future: Future[Result]) -> Result:
        """Return the result of `future`. Other tasks run until it is complete."""
        if not future.done():
            self._blocked_tasks[future] = getcurrent()
            _suspend_task()
        return future.result()

    def _run_batch(self) -> None:
        """Serve the largest group of requests, which then merges with the groups that it overtakes."""
        self._batch_count += 1
        function = max(self._requests, key=self._compute_priority)
        requests = self._requests.pop(function)
        try:
            results = function([request.item for request in requests])
        except Exception as error:  # each task raises it
            for request in requests:
                request.task.throw(error)
        else:
            for request, result in zip(requests, results, strict=True):
                request.task.switch(result)

    def _compute_priority(self, function: BatchFunction[Any, Any]) -> float:
        requests = self._requests[function]
        return len(requests) + (self._batch_count - requests[0].batch_index) / _AGING_BATCH_COUNT


def _suspend_task() -> Any:
    scheduler = getcurrent().parent
    assert scheduler is not None, "only a task of `run_tasks` can be suspended"
    return scheduler.switch()
