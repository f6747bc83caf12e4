"""Keeping the watcher from showing a file to someone who could not read it themselves."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from otio_vfa.core.errors import InputError
from otio_vfa.core.settings import Settings


def require_owner_access(source: Path, files: Iterable[Path], settings: Settings) -> None:
    """Raise `InputError` if the owner of the timeline `source` may not read one of `files`.

    What `settings` names is offered to everyone. Only POSIX permission bits are read.
    """
    if sys.platform == "win32" or (user_id := source.lstat().st_uid) in (0, os.geteuid()):
        return
    mapped_paths = (entry.split("=", 1)[1] for entry in settings.path_map)
    named_paths = [*map(Path, mapped_paths), *settings.search, *settings.transcript_paths]
    offered_paths = [path.resolve() for path in named_paths]
    group_ids, watched_directory = _list_group_ids(user_id), source.parent.resolve()
    for file in files:
        path = file.resolve()
        # Whoever wrote the timeline reached the watched directory, perhaps through a share.
        directories = (item for item in path.parents if not watched_directory.is_relative_to(item))
        checks = [(path, stat.S_IROTH), *((directory, stat.S_IXOTH) for directory in directories)]
        if not any(map(path.is_relative_to, offered_paths)) and not all(
            _has_permission(item.stat(), bit, user_id, group_ids) for item, bit in checks
        ):
            raise InputError(
                f"The owner of {source.name} may not read {file}. Change its permissions, or "
                "start the watcher with its directory in --search."
            )


def _list_group_ids(user_id: int) -> list[int]:
    import pwd  # not on Windows

    with suppress(KeyError):
        user = pwd.getpwuid(user_id)
        return os.getgrouplist(user.pw_name, user.pw_gid)
    return []


def _has_permission(
    status: os.stat_result, other_bit: int, user_id: int, group_ids: list[int]
) -> bool:
    """`other_bit` is the permission's bit for others. The group's is 3 higher, and the owner's 6."""
    shift = 6 if status.st_uid == user_id else 3 if status.st_gid in group_ids else 0
    return bool(status.st_mode & (other_bit << shift))
