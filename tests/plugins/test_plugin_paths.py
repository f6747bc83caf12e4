"""How the hooks and the media linker resolve relative paths."""

import opentimelineio as otio

from tests.helpers.builders import make_time_range, make_timeline, save_otio


def test_plugins_resolve_paths_from_the_timeline_and_not_the_working_directory(
    tmp_path, monkeypatch
):
    for name in ("project", "other"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.mov").write_text("no media")
    clip = otio.schema.Clip("", otio.schema.ExternalReference("a.mov"), make_time_range(0, 10))
    path = save_otio(make_timeline(V1=[clip]), tmp_path / "project" / "cut.otio")
    monkeypatch.chdir(tmp_path / "other")
    linked = otio.adapters.read_from_file(str(path), media_linker_name="otio_vfa")
    assert linked.find_clips()[0].media_reference.target_url == str(path.with_name("a.mov"))

    def get_reason(root):
        return root.find_clips()[0].metadata["otio_vfa"]["reason"]

    on_read, on_write = (
        {"hook_function_argument_map": {"otio_vfa": mode}} for mode in ("read", "write")
    )
    assert "otio_vfa_base" in get_reason(
        otio.adapters.read_from_string(path.read_text(), **on_read)
    )
    (tmp_path / "other" / "a.mov").unlink()
    assert "Cannot decode" in get_reason(otio.adapters.read_from_file(str(path), **on_read))
    otio.adapters.write_to_file(otio.adapters.read_from_file(str(path)), "b.otio", **on_write)
    assert "Cannot decode" in get_reason(otio.adapters.read_from_file("b.otio"))
