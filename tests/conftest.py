import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings

from otio_vfa.engines.voice_encoder import VOICE_WEIGHTS
from otio_vfa.faces.weights import FACE_WEIGHTS
from tests.helpers.builders import FIRST_LINE, SECOND_LINE, Shot
from tests.helpers.project_files import build_project

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


SLOW_FIXTURES = {"footage", "shared"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark every test that uses rendered or shared footage as slow.

    The files that have one run first, so that the workers finish together.
    """
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
    slow_paths = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow_paths)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory, request):
    """Use a temporary cache. Only the user's face and voice weights are shared, to save downloads."""
    cache_directory = tmp_path_factory.mktemp("cache")
    if "PYTEST_XDIST_WORKER" in os.environ:  # the workers convert each Whisper model only once
        (whisper_directory := tmp_path_factory.getbasetemp().parent / "whisper").mkdir(
            exist_ok=True
        )
        with suppress(OSError):  # Windows may forbid links
            (cache_directory / "whisper").symlink_to(whisper_directory)
    with pytest.MonkeyPatch.context() as patch:
        if any(item.get_closest_marker("slow") for item in request.session.items):
            VOICE_WEIGHTS.ensure_downloaded()
            patch.setenv("OTIO_VFA_FACE_MODELS", str(FACE_WEIGHTS.ensure_downloaded()))
        patch.setenv("OTIO_VFA_CACHE", str(cache_directory))
        yield


@pytest.fixture(scope="session")
def shared():
    if "OTIO_VFA_SHARED" not in os.environ:
        pytest.skip("set OTIO_VFA_SHARED to a directory that contains corpus/ and samples/")
    return Path(os.environ["OTIO_VFA_SHARED"])


@pytest.fixture(scope="session")
def footage(tmp_path_factory):
    return tmp_path_factory.mktemp("footage")


@pytest.fixture(scope="session")
def shot(footage):
    return Shot.render(footage / "first.mov", FIRST_LINE)


@pytest.fixture(scope="session")
def other_shot(footage):
    return Shot.render(footage / "second.mov", SECOND_LINE)


@pytest.fixture(scope="session")
def long_shot(footage):
    """Two lines in one take."""
    return Shot.render(footage / "take.mov", f"{FIRST_LINE} {SECOND_LINE}")


@pytest.fixture(scope="session")
def project_template(shot, footage):
    return build_project(shot, footage / "project")


@pytest.fixture
def project(project_template, tmp_path, monkeypatch):
    """The working directory: a copy of an annotated project, with new inodes and file times."""
    directory = shutil.copytree(project_template, tmp_path / "project", copy_function=shutil.copy)
    monkeypatch.chdir(directory)
    return directory
