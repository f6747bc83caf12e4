"""The names that the `otio_vfa` package exports."""

import inspect
import sys
from typing import get_args, get_type_hints

import pytest

import otio_vfa
from otio_vfa.core.results import ClipResult, LipModel, TimedLine, UntimedLine
from otio_vfa.core.serialization import get_keys
from otio_vfa.core.sync_results import Finding, Offset, SyncLine, TrackSync
from otio_vfa.core.timings import TimedPhone, TimedWord
from tests.helpers.builders import run_subprocess


def iter_package_types(annotation):
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from iter_package_types(argument)
    elif inspect.isclass(annotation) and annotation.__module__.startswith("otio_vfa."):
        yield annotation


def test_every_type_that_a_public_function_returns_is_exported():
    exports = [getattr(otio_vfa, name) for name in otio_vfa.__all__]
    functions = list(filter(inspect.isfunction, exports))
    assert otio_vfa.annotate_file in functions
    for function in functions:
        assert set(iter_package_types(get_type_hints(function)["return"])) <= set(exports)


def test_an_unknown_name_raises_attribute_error():
    with pytest.raises(AttributeError, match="mistyped"):
        _ = otio_vfa.mistyped


def test_importing_the_package_imports_none_of_its_modules():
    code = "import sys, otio_vfa; print([name for name in sys.modules if 'otio_vfa.' in name])"
    assert run_subprocess(sys.executable, "-c", code).stdout.strip() == "[]"


@pytest.mark.parametrize(
    "result_type",
    [
        ClipResult,
        LipModel,
        TimedLine,
        UntimedLine,
        TimedWord,
        TimedPhone,
        TrackSync,
        SyncLine,
        Finding,
        Offset,
    ],
)
def test_result_fields_mirror_the_stored_keys(result_type):
    keys_by_field = get_keys(result_type)
    assert list(keys_by_field) == list(keys_by_field.values())
