"""The input files of the current operation, which `write_atomically` never overwrites.

They are held in a context variable, so a writer is guarded without knowing what its caller read.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from otio_vfa.core.errors import OutputError

_input_paths: ContextVar[set[Path] | None] = ContextVar("input_paths", default=None)


@contextmanager
def track_inputs(*, isolated: bool = False) -> Iterator[None]:
    """Open the scope of one operation, as a context manager or a decorator.

    A nested scope shares the enclosing scope's inputs. If `isolated`, it works on a copy of them.
    """
    enclosing = _input_paths.get()
    token = _input_paths.set(set(enclosing or ()) if enclosing is None or isolated else enclosing)
    try:
        yield
    finally:
        _input_paths.reset(token)


def protect_inputs(paths: Iterable[str | os.PathLike[str] | None]) -> None:
    """Register `paths` as inputs until the current scope ends. `None` items are skipped."""
    if (input_paths := _input_paths.get()) is not None:
        input_paths.update([Path(path).absolute() for path in paths if path])


def require_not_input(target: Path) -> None:
    """Raise `OutputError` if `target` is a registered input.

    Files are compared by identity, which covers links and case-insensitive file systems.
    """
    try:
        # The parent directories are created on writing, after which "new/../a" resolves.
        target_status = Path(os.path.realpath(target)).stat()
    except (OSError, ValueError):
        return
    for path in list(_input_paths.get() or ()):
        with suppress(OSError, ValueError):
            if os.path.samestat(target_status, path.stat()):
                raise OutputError(
                    f"The output {target} would replace the input {path}. Choose another name."
                )
