"""The watcher reads for a timeline only what that timeline's owner may read."""

import os
from contextlib import nullcontext

import pytest

from otio_vfa import Settings
from otio_vfa.core.errors import InputError
from otio_vfa.core.progress import ignore_progress
from otio_vfa.workflows import watch_access
from otio_vfa.workflows.watch import _annotate_timeline
from tests.helpers.blank_media import make_clip, write_blank_media
from tests.helpers.builders import make_timeline, save_otio

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows has no permission bits")

OTHER_USER_ID = 54_321


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A timeline in `inbox`, whose owner is not the watcher and has none of the other files."""
    for name in ("inbox", "media"):
        (tmp_path / name).mkdir(0o755)
    clip = make_clip(write_blank_media(tmp_path / "media" / "a.mov", 10), 0, 10)
    path = save_otio(make_timeline(V1=[clip]), tmp_path / "inbox" / "cut.otio")
    status, lstat = list(path.lstat()), type(path).lstat
    status[4] = OTHER_USER_ID  # st_uid: only root could change the real one
    monkeypatch.setattr(
        type(path), "lstat", lambda self: os.stat_result(status) if self == path else lstat(self)
    )
    return path


@pytest.mark.parametrize(
    ("directory_mode", "file_mode", "is_searched", "is_allowed"),
    [
        (0o755, 0o644, False, True),
        (0o755, 0o640, False, False),
        (0o750, 0o644, False, False),
        (0o700, 0o600, True, True),
    ],
)
def test_permissions_and_search_directories_decide(
    source, tmp_path, directory_mode, file_mode, is_searched, is_allowed
):
    (directory := tmp_path / "media").chmod(directory_mode)
    (directory / "a.mov").chmod(file_mode)
    (link := source.with_name("link.mov")).symlink_to(directory / "a.mov")
    settings = Settings(search=[directory] * is_searched)
    with nullcontext() if is_allowed else pytest.raises(InputError, match="may not read"):
        watch_access.require_owner_access(source, [link], settings)


def test_a_job_with_private_media_writes_nothing(source, tmp_path):
    (tmp_path / "media").chmod(0o700)
    with pytest.raises(InputError, match=r"may not read .*a\.mov"):
        _annotate_timeline(source.with_name("out.otio"), Settings(), ignore_progress, None, source)
    assert list(source.parent.iterdir()) == [source]
