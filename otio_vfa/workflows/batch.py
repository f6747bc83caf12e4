"""Running one workflow on many inputs."""

import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from traceback import format_exception

from otio_vfa.core.errors import OtioVfaError, OutputError


def map_inputs[Result](
    function: Callable[[Path], Result], sources: Iterable[Path], thread_count: int
) -> dict[Path, Result | OtioVfaError]:
    """Call `function` on all `sources` concurrently, and return the result or error of each."""

    def try_function(source: Path) -> Result | OtioVfaError:
        try:
            return function(source)
        except OtioVfaError as error:
            return error
        except Exception as error:  # an unattended batch must survive even an internal error
            traceback = "".join(format_exception(error)[-3:])
            return OtioVfaError(f"Internal error in otio-vfa. Please report it:\n{traceback}")

    pool = ThreadPoolExecutor(thread_count)
    try:
        # Each thread needs the context, which holds the inputs that no output may replace.
        futures = {
            source: pool.submit(copy_context().run, try_function, source) for source in sources
        }
        return {source: future.result() for source, future in futures.items()}
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # closing the extractor ends running calls


def require_distinct_outputs(paths: Iterable[Path | None]) -> None:
    """Raise `OutputError` if two of `paths` name the same file. `None` items are skipped."""
    keys = set()
    for path in filter(None, paths):
        # Writing replaces a link instead of following it, so only the directory is resolved.
        key = str(Path(os.path.realpath(path.parent), path.name))
        if sys.platform in ("darwin", "win32"):  # their default file systems ignore case
            key = key.casefold()
        if key in keys:
            raise OutputError(f"Two outputs would be written to {path}. Rename one of them.")
        keys.add(key)
