"""The hooks, linker and adapters, through OTIO's command-line tools."""

import os
import sys
from pathlib import Path

import opentimelineio as otio
import pytest

from otio_vfa.formats.registry import FORMATS
from tests.helpers.builders import (
    FIRST_LINE,
    get_clip_metadata,
    invoke_cli,
    make_timeline,
    run_subprocess,
    save_otio,
)
from tests.helpers.project_files import read_timeline


def run_tool(name, *arguments, **variables):
    process = run_subprocess(
        Path(sys.executable).with_name(name), *arguments, env=os.environ | variables
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.fixture
def source(shot, tmp_path):
    return save_otio(
        make_timeline(V1=[shot.clip(transcript=FIRST_LINE)], A1=[shot.clip()]),
        tmp_path / "cut.otio",
    )


def test_hooks_that_are_off_change_nothing_and_import_no_slow_modules(source, tmp_path):
    code = (
        "import sys, opentimelineio as otio\n"
        "otio.adapters.write_to_file(otio.adapters.read_from_file(sys.argv[1]), sys.argv[2])\n"
        "print('otio_vfa.plugins' in sys.modules, {'torch', 'numpy', 'av', 'cv2'} & set(sys.modules))"
    )
    assert run_tool("python", "-c", code, source, tmp_path / "b.otio").strip() == "True set()"
    assert (tmp_path / "b.otio").read_text() == source.read_text()


def test_otioconvert_annotates_on_read_after_linking_and_is_idempotent(source, shot, tmp_path):
    source.write_text(source.read_text().replace(str(shot.path.parent), "D:/gone"))
    hook_options = (
        "-H",
        "otio_vfa=read",
        "-H",
        "otio_vfa_evidence=lips",
        "-H",
        "otio_vfa_markers=words,lines",
    )
    linker_options = ("-m", "otio_vfa", "-M", f"search={shot.path.parent}")
    run_tool("otioconvert", "-i", source, "-o", tmp_path / "a.otio", *hook_options, *linker_options)
    first_result = read_timeline(tmp_path / "a.otio")
    assert first_result.find_clips()[0].media_reference.target_url == str(shot.path)
    assert {word["evidence"] for word in get_clip_metadata(first_result)[0]["words"]} == {"lips"}
    assert [marker.name for marker in first_result.tracks.markers] == [
        "Maybe we should move the big..."
    ]
    run_tool("otioconvert", "-i", tmp_path / "a.otio", "-o", tmp_path / "b.otio", *hook_options)
    assert (tmp_path / "b.otio").read_text() == (tmp_path / "a.otio").read_text()


def test_otioconvert_annotates_on_write_directly_into_an_adapter(source, tmp_path):
    output = ("-o", tmp_path / "a.srt", "-O", "vfa_srt", "-A", "word_times=True")
    run_tool("otioconvert", "-i", source, *output, "-H", "otio_vfa=write")
    assert (tmp_path / "a.srt").read_text().count("-->") == 10


def test_an_adapter_that_writes_strings_is_annotated_once(source, tmp_path):
    output = ("-o", tmp_path / "a.json", "-O", "vfa_json", "-H", "otio_vfa_evidence=lips")
    run_tool("otioconvert", "-i", source, *output, OTIO_VFA_HOOK="write")
    assert '"evidence": "lips"' in (tmp_path / "a.json").read_text()


def test_otiocat_takes_a_hook_argument(source):
    text = run_tool("otiocat", source, "--hook-function-arg", "otio_vfa=True")
    assert len(get_clip_metadata(otio.core.deserialize_json_from_string(text))[0]["words"]) == 10


def test_otiotool_takes_the_environment(source, tmp_path):
    run_tool(
        "otiotool",
        "-i",
        source,
        "-o",
        tmp_path / "a.otio",
        OTIO_VFA_HOOK="write",
        OTIO_VFA_HOOK_EVIDENCE="lips",
    )
    assert (
        get_clip_metadata(read_timeline(tmp_path / "a.otio"))[0]["words"][0]["evidence"] == "lips"
    )


def test_reading_a_string_and_an_invalid_setting(source):
    def read_with_hook(**arguments):
        return otio.adapters.read_from_string(
            source.read_text(), hook_function_argument_map=arguments
        )

    assert get_clip_metadata(read_with_hook(otio_vfa="read"))[0]["status"] == "ok"
    with pytest.raises(Exception, match="evidence cannot be 'smell'"):
        read_with_hook(otio_vfa="read", otio_vfa_evidence="smell")
    with pytest.raises(Exception, match="no setting 'evidnce'"):
        read_with_hook(otio_vfa="read", otio_vfa_evidnce="lips")


def test_every_format_has_an_adapter_and_none_takes_anothers_suffix(source):
    annotated = otio.adapters.read_from_file(
        str(source), hook_function_argument_map={"otio_vfa": "read"}
    )
    for format_name in FORMATS.keys() - {"otio", "docx"}:
        adapter = otio.adapters.from_filepath(f"a.vfa-{format_name}")
        assert "Maybe" in otio.adapters.write_to_string(annotated, adapter.name)
    builtin_adapters = [
        otio.adapters.from_filepath(f"a.{suffix}").name for suffix in ("edl", "xml", "otio")
    ]
    assert builtin_adapters == ["cmx_3600", "fcp_xml", "otio_json"]


POOL_SCRIPT = """
import concurrent.futures, multiprocessing, sys
import opentimelineio as otio

def count_words(path):
    arguments = {"otio_vfa": "read", "otio_vfa_cache": False}
    root = otio.adapters.read_from_file(path, hook_function_argument_map=arguments)
    return len(root.find_clips()[0].metadata["otio_vfa"]["words"])

if __name__ == "__main__":
    otio.adapters.available_adapter_names()
    for pool in (multiprocessing.Pool, concurrent.futures.ThreadPoolExecutor):
        with pool(2) as workers:
            print(*workers.map(count_words, sys.argv[1:] * 2))
"""


def test_the_hook_works_in_pools_of_processes_and_of_threads(source, tmp_path):
    (tmp_path / "pools.py").write_text(POOL_SCRIPT)
    assert run_tool("python", tmp_path / "pools.py", source).split() == ["10"] * 4


def test_offline_media_leaves_earlier_results_unchanged(source, shot, tmp_path):
    first_result = run_tool("otiocat", source, OTIO_VFA_HOOK="read").replace(
        str(shot.path.parent), "/gone"
    )
    source.write_text(first_result)
    assert "Friday." in get_clip_metadata(read_timeline(source))[0]["words"][-1]["text"]
    second_result = otio.core.deserialize_json_from_string(
        run_tool("otiocat", source, OTIO_VFA_HOOK="read")
    )
    assert get_clip_metadata(second_result)[0] == get_clip_metadata(read_timeline(source))[0]
    assert len(second_result.find_clips()[0].markers) == 10
    assert invoke_cli("annotate", source, "--fail-under", 1).exit_code == 3
