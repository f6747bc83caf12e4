"""The callback through which long-running operations report progress."""

from collections.abc import Callable

# Called from any thread with the stage's name, the completed work and the total known so far.
ProgressCallback = Callable[[str, float, float], None]


def ignore_progress(stage: str, completed: float, total: float) -> None:
    """Discard a progress report. This is the default callback."""
