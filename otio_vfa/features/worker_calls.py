"""Making a call in a worker process behave as in its caller: the same directory, and the same log."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from logging.handlers import QueueHandler
from pathlib import Path
from queue import SimpleQueue

type LoggedResult[Result] = tuple[Result, list[logging.LogRecord]]

_RECORDS_ATTRIBUTE = "worker_log_records"  # of an exception, which is pickled with its attributes


def prepare_call[Result](function: Callable[[], Result]) -> Callable[[], LoggedResult[Result]]:
    """Return the function to submit to a worker. Its job must be read with `read_result`."""
    directory = Path()
    with suppress(OSError):  # it has been deleted
        directory = Path.cwd()
    return partial(_run_call, function, directory)


def read_result[Result](job: Future[LoggedResult[Result]]) -> Result:
    """Return the result of `job` or raise its error, after passing its records to our handlers."""
    error = job.exception()
    for record in getattr(error, _RECORDS_ATTRIBUTE, ()) if error else job.result()[1]:
        if (logger := logging.getLogger(record.name)).isEnabledFor(record.levelno):
            logger.handle(record)
    return job.result()[0]


def _run_call[Result](function: Callable[[], Result], directory: Path) -> LoggedResult[Result]:
    with suppress(OSError):  # the worker may have started before its caller changed directory
        os.chdir(directory)
    records: SimpleQueue[logging.LogRecord] = SimpleQueue()
    logger = logging.getLogger("otio_vfa")
    logger.setLevel(logging.DEBUG)
    logger.handlers, logger.propagate = [QueueHandler(records)], False

    def list_records() -> list[logging.LogRecord]:
        return [records.get() for _ in range(records.qsize())]

    try:
        return function(), list_records()
    except Exception as error:
        setattr(error, _RECORDS_ATTRIBUTE, list_records())
        raise
