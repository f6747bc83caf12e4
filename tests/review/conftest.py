from contextlib import ExitStack
from functools import cache

import pytest

from otio_vfa.core.progress import ignore_progress
from otio_vfa.review.page.page import write_page
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.metadata import read_timeline_results
from tests.helpers.browser import open_browser
from tests.helpers.dubbed_scene import DubbedScene


@pytest.fixture(scope="session")
def page_scene(tmp_path_factory):
    return DubbedScene(tmp_path_factory.mktemp("scene"))


@pytest.fixture(scope="session")
def page_inputs(page_scene):
    """The results and the features of `page_scene`."""
    results = read_timeline_results(*flatten_timeline(page_scene.build_annotated_timeline()))
    return results, page_scene.render_media()


@pytest.fixture(scope="session")
def page_path(page_inputs, tmp_path_factory):
    write_page([page_inputs], path := tmp_path_factory.mktemp("page") / "a.html", ignore_progress)
    return path


@pytest.fixture(scope="module")
def get_browser(tmp_path_factory):
    """A function of a browser's name. Each browser is started once, when it is first needed."""
    with ExitStack() as stack:
        yield cache(
            lambda name: stack.enter_context(open_browser(name, tmp_path_factory.mktemp(name)))
        )


@pytest.fixture
def page(get_browser, page_path, request):
    """The page in time order. The parameter is a browser and a size, such as "firefox phone"."""
    name, size = getattr(request, "param", "chromium desktop").split()
    browser = get_browser(name)
    browser.set_size(size)
    browser.open_page(page_path)
    yield browser
    errors = browser.evaluate("(localStorage.clear(), errors)")
    assert not errors
