"""Logging the duration of each stage of a workflow. docs/services.md lists the stages."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_subject: ContextVar[str] = ContextVar("stage_subject", default="")

log = logging.getLogger("otio_vfa.stages")


@contextmanager
def time_stage(stage: str, subject: object = None) -> Iterator[None]:
    """Log the wall-clock duration of a block or a decorated function, at the level DEBUG.

    `subject` is the input that the stage works on, by default that of the enclosing stage.
    The record has the attributes `stage`, `subject`, `seconds` and `is_completed`.
    """
    subject = _subject.get() if subject is None else str(subject)
    token, start_time, is_completed = _subject.set(subject), time.perf_counter(), False
    try:
        yield
        is_completed = True
    except SystemExit:  # how a command returns its status
        is_completed = True
        raise
    finally:
        _subject.reset(token)
        seconds = time.perf_counter() - start_time
        log.debug(
            "%s %s %.3f s%s",
            stage,
            "took" if is_completed else "stopped after",
            seconds,
            f": {subject}" if subject else "",
            extra={
                "stage": stage,
                "subject": subject,
                "seconds": seconds,
                "is_completed": is_completed,
            },
        )
