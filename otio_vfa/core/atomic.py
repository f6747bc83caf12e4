"""Atomic file writes, so that a reader never sees a partial file."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from otio_vfa.core.errors import OutputError
from otio_vfa.core.input_protection import require_not_input


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path with the name of `target`, and move it to `target` on success.

    Raises `OutputError` if `target` is an input of the current operation, or cannot be written.
    """
    require_not_input(target)
    temporary_directory = _make_temporary_path(target.parent)
    try:
        temporary_directory.mkdir(parents=True)
        yield temporary_directory / target.name
        (temporary_directory / target.name).replace(target)
    except OSError as error:
        raise _make_write_error(target, error) from error
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


def require_writable(*targets: Path | None) -> None:
    """Raise the `OutputError` that writing `targets` would, without leaving anything on disk."""
    for target in filter(None, targets):
        require_not_input(target)
        try:
            if target.is_dir():
                raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
            directory = next(filter(os.path.lexists, target.absolute().parents), target.parent)
            # Permission bits are unreliable on network shares and read-only mounts.
            (probe := _make_temporary_path(directory)).mkdir()
            try:
                (probe / target.name).touch()
            finally:
                shutil.rmtree(probe, ignore_errors=True)
        except OSError as error:
            raise _make_write_error(target, error) from error


def _make_temporary_path(directory: Path) -> Path:
    # Not `tempfile.mkdtemp`: on Windows, a file created in its directory stays private to its
    # owner, and it retries almost indefinitely where permission is denied.
    return directory / f".otio-vfa-{secrets.token_hex(4)}"


def _make_write_error(target: Path, error: OSError) -> OutputError:
    return OutputError(
        f"Cannot write {target}: {error.strerror}. "
        "Close it if it is open in a program, choose another place or free some space."
    )


def get_cache_directory() -> Path:
    """Return the directory of downloads and cached features, which `OTIO_VFA_CACHE` overrides."""
    return Path(os.environ.get("OTIO_VFA_CACHE") or platformdirs.user_cache_dir("otio-vfa"))
