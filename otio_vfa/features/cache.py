"""A persistent disk cache of arrays that are slow to compute."""

import hashlib
import io
import logging
import os
import shutil
import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import diskcache
import numpy as np
from filelock import FileLock

from otio_vfa.core.atomic import get_cache_directory
from otio_vfa.core.errors import InputError

Arrays = dict[str, np.ndarray]

_DEFAULT_SIZE_LIMIT_GB = 10
_FINGERPRINT_BYTES = 2**16  # hashed at each end of a file
_LOCK_TIMEOUT_SECONDS = 60
# diskcache raises the built-in errors when its tables hold values of the wrong type.
_DAMAGE_ERRORS = (sqlite3.DatabaseError, AttributeError, LookupError, TypeError, ValueError)
_CACHE_ERRORS = (OSError, sqlite3.Error, diskcache.Timeout, *_DAMAGE_ERRORS)
# These describe the machine or another process, so the database must be kept.
_ENVIRONMENT_CODES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}

log = logging.getLogger(__name__)
_reported_directories: set[Path] = set()
# A connection to a deleted database would damage the journal of the one that replaces it.
_operation_lock = threading.Lock()


def compute_cache_fingerprint(path: Path) -> str:
    """Return a string that changes whenever the file at `path` does. Only its ends are read."""
    with path.open("rb") as content:
        status, head = path.stat(), content.read(_FINGERPRINT_BYTES)
        content.seek(max(status.st_size - _FINGERPRINT_BYTES, 0))
        digest = hashlib.sha256(head + content.read()).hexdigest()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {digest}"


def get_or_compute(cache_key: str, compute: Callable[[], Arrays]) -> Arrays:
    """Return the entry for `cache_key`. On a miss, call `compute` and store its result."""
    if (arrays := get_entry(cache_key)) is None:
        put_entry(cache_key, arrays := compute())
    return arrays


def get_entry(cache_key: str) -> Arrays | None:
    """Return the entry for `cache_key`, or None if it is absent or damaged."""
    entry = _run_or_default(lambda cache: cache.get(_hash_key(cache_key), b""), b"")
    with suppress(ValueError):
        if entry[:32] == _compute_digest(content := entry[32:]):
            return deserialize_arrays(content)
    return None


def put_entry(cache_key: str, arrays: Arrays) -> None:
    """Store `arrays` under `cache_key`, evicting the least recently used entries if necessary."""
    entry = _serialize_entry(arrays)
    _run_or_default(lambda cache: cache.set(_hash_key(cache_key), entry), False)


def clear() -> None:
    shutil.rmtree(_get_directory(), ignore_errors=True)


def describe_cache() -> str:
    """Return a message with the cache's directory, entry count and size, or with its error."""
    try:
        entry_count, megabytes = _run_or_rebuild(lambda cache: (len(cache), cache.volume() / 1e6))
    except _CACHE_ERRORS as error:
        return _describe_error(error)
    usage = f"{megabytes:.1f} MB of at most {_get_size_limit_bytes() / 1e6:.0f}"
    return f"{_get_directory()} holds {entry_count} entries: {usage}."


def serialize_arrays(arrays: Arrays) -> bytes:
    np.savez(content := io.BytesIO(), allow_pickle=False, **arrays)
    return content.getvalue()


def deserialize_arrays(content: bytes) -> Arrays:
    return dict(np.load(io.BytesIO(content)))


class _BytesOnlyDisk(diskcache.Disk):
    """Never unpickles an entry, because other users may be able to write to the directory."""

    def fetch(self, mode: int, filename: str, value: object, read: bool) -> bytes:
        is_bytes = mode == diskcache.core.MODE_BINARY and isinstance(filename, str)
        return super().fetch(mode, filename, value, read) if is_bytes else b""


class _Cache(diskcache.Cache):
    def __init__(self, directory: Path, **settings: Any) -> None:
        # Windows cannot delete a damaged database that a failed constructor left open.
        with closing(self):
            super().__init__(directory, **settings)


def _run_or_default[Result](
    operation: Callable[[diskcache.Cache], Result], default: Result
) -> Result:
    """Return `default` if the cache is unusable, which is logged once for each directory."""
    with _operation_lock:
        try:
            return _run_or_rebuild(operation)
        except _CACHE_ERRORS as error:
            if _get_directory() not in _reported_directories:
                _reported_directories.add(_get_directory())
                log.warning("%s", _describe_error(error))
            return default


def _run_or_rebuild[Result](operation: Callable[[diskcache.Cache], Result]) -> Result:
    """Run `operation`, on a new and empty cache if the database is damaged."""
    with suppress(OSError, sqlite3.Error, *_DAMAGE_ERRORS):
        return _run_operation(operation)
    with FileLock(_get_directory().with_suffix(".lock"), timeout=_LOCK_TIMEOUT_SECONDS):
        try:  # another thread or process may have rebuilt it while this one waited
            return _run_operation(operation)
        except _DAMAGE_ERRORS as error:
            if _is_environment_error(error):
                raise
            cause = str(error)
        _delete_database()
        result = _run_operation(operation)
    log.warning("The cache in %s was damaged (%s), and is being rebuilt.", _get_directory(), cause)
    return result


def _delete_database() -> None:
    """Delete the entries first, since other threads store new ones once the database is gone."""
    for directory in _get_directory().glob("[0-9a-f][0-9a-f]"):
        shutil.rmtree(directory, ignore_errors=True)
    for suffix in ("-journal", ""):
        (_get_directory() / f"{diskcache.core.DBNAME}{suffix}").unlink(missing_ok=True)
    _create_cache.cache_clear()


def _run_operation[Result](operation: Callable[[diskcache.Cache], Result]) -> Result:
    with closing(_open_cache()) as cache:
        return operation(cache)


def _is_environment_error(error: Exception) -> bool:
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return primary_code in _ENVIRONMENT_CODES


def _describe_error(error: Exception) -> str:
    cause = "its database is locked" if isinstance(error, diskcache.Timeout) else error
    return (
        f"The cache in {_get_directory()} cannot be used ({cause}), so analysis will be repeated. "
        "Set OTIO_VFA_CACHE to a writable directory with free space, or run `otio-vfa cache --clear`."
    )


def _serialize_entry(arrays: Arrays) -> bytes:
    content = serialize_arrays(arrays)
    return _compute_digest(content) + content


def _hash_key(cache_key: str) -> bytes:
    return _compute_digest(cache_key.encode(errors="replace"))


def _open_cache() -> diskcache.Cache:
    if not (_get_directory() / diskcache.core.DBNAME).exists():
        _create_cache.cache_clear()
    return _create_cache(_get_directory(), _get_size_limit_bytes())


@lru_cache(maxsize=1)
def _create_cache(directory: Path, size_limit_bytes: float) -> diskcache.Cache:
    """Memoized, because this costs ten times as much as the connection that each operation opens."""
    return _Cache(
        directory,
        disk=_BytesOnlyDisk,
        disk_min_file_size=0,
        size_limit=size_limit_bytes,
        eviction_policy="least-recently-used",
        sqlite_journal_mode="truncate",  # the default needs shared memory, which a network share lacks
        sqlite_synchronous=0,
    )


def _get_directory() -> Path:
    return get_cache_directory() / "analysis"


def _compute_digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def _get_size_limit_bytes() -> float:
    with suppress(ValueError):
        if (gigabytes := float(os.environ.get("OTIO_VFA_CACHE_GB", _DEFAULT_SIZE_LIMIT_GB))) >= 0:
            return gigabytes * 1e9
    raise InputError("OTIO_VFA_CACHE_GB must be a number of gigabytes, 0 or more.")
