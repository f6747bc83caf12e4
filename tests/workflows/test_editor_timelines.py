"""End-to-end analysis of editors' timelines: the correct frames are analysed, or none."""

import json
import zipfile
from dataclasses import replace
from fractions import Fraction
from xml.etree import ElementTree

import cv2
import opentimelineio as otio
import pytest

from otio_vfa import OtioVfaError, Settings, annotate, annotate_file
from otio_vfa.formats.timeline_files import read_timeline
from otio_vfa.timeline.linker import Linker
from otio_vfa.timeline.metadata import is_generated_marker
from tests.helpers.builders import (
    FIRST_LINE,
    SECOND_LINE,
    Shot,
    annotate_to_metadata,
    decode_rgb_frames,
    get_clip_metadata,
    invoke_cli,
    make_gap,
    make_time_range,
    make_timeline,
    measure_error_ms,
    save_otio,
)

MAX_WORD_ERROR_MS = 90


def add_effect(clip, effect):
    clip.effects.append(effect)
    return clip


def get_first_word_frame(annotated):
    return 25 * annotated.timelines[0].lines[0].start


@pytest.fixture(scope="module")
def timecoded_shot(footage):
    (footage / "card").mkdir()
    return Shot.render(footage / "card" / "A001C003_250101.mov", FIRST_LINE, timecode="10:00:00:00")


@pytest.mark.parametrize(
    ("effect", "cause"),
    [
        (otio.schema.LinearTimeWarp(time_scalar=-1), "reverse"),
        (otio.schema.FreezeFrame(), "freeze frame"),
        (otio.schema.TimeEffect(), "speed ramp"),
        (
            otio.schema.Effect(
                metadata={
                    "fcp_xml": {
                        "effectid": "timeremap",
                        "parameter": {"parameterid": "speed", "value": "50"},
                    }
                }
            ),
            "retimed",
        ),
    ],
)
def test_unknown_timing_is_skipped_with_its_reason(shot, effect, cause):
    (result,) = annotate_to_metadata(
        make_timeline(V1=[add_effect(shot.clip(transcript=FIRST_LINE), effect.clone())])
    )
    assert result["status"] == "skipped"
    assert cause in result["reason"]


def test_disabled_clips_and_tracks_generators_and_disabled_effects(shot):
    warp = otio.schema.LinearTimeWarp(time_scalar=-1)
    warp.enabled = False
    title = otio.schema.Clip("title", otio.schema.GeneratorReference(), make_time_range(0, 500))
    root = make_timeline(
        V1=[shot.clip(transcript=FIRST_LINE), add_effect(shot.clip(transcript=FIRST_LINE), warp)],
        V2=[shot.clip(transcript=FIRST_LINE)],
        V3=[title],
    )
    root.tracks[0][0].enabled = root.tracks[1].enabled = False
    off, on, on_disabled_track, generator = annotate_to_metadata(root)
    assert "disabled" in off["reason"]
    assert "disabled" in on_disabled_track["reason"]
    assert "generator" in generator["reason"]
    assert measure_error_ms(on, shot.words) < MAX_WORD_ERROR_MS


def test_a_retimed_clip_keeps_its_words_and_its_own_frames_under_an_upper_track(
    long_shot, other_shot
):
    """Trimming the lower clip as `flatten_stack` does would ignore its speed."""

    def make_slow_clip(**metadata):
        clip = long_shot.clip(frames=2 * long_shot.frame_count, **metadata)
        return add_effect(clip, otio.schema.LinearTimeWarp(time_scalar=0.5))

    covered = int(50 * long_shot.words[10].start) - 8
    cover = [other_shot.clip(frames=covered // 2), other_shot.clip(frames=covered - covered // 2)]
    lower, *upper, _ = annotate_to_metadata(
        make_timeline(
            V1=[make_slow_clip()], V2=cover, A1=[make_slow_clip(transcript=long_shot.text)]
        )
    )
    assert measure_error_ms(lower, long_shot.words) < 35
    assert lower["sync"][0]["score"] > 50
    assert all(not clip["words"] and "meanwhile" in clip["reason"] for clip in upper)


def test_a_transition_and_a_fractional_start_move_nothing(shot, other_shot):
    clip = shot.clip(
        start=4.625, frames=shot.frame_count - 8, origin_frame=90_000, transcript=FIRST_LINE
    )
    dissolve = otio.schema.Transition(
        in_offset=make_time_range(0, 4).duration, out_offset=make_time_range(0, 4).duration
    )
    annotated = annotate(make_timeline(V1=[other_shot.clip(frames=20), dissolve, clip]))
    assert get_first_word_frame(annotated) == pytest.approx(
        20 + 25 * shot.words[0].start - 4.625, abs=3
    )
    starts = [
        marker.marked_range.start_time.value
        for marker in annotated.timeline.find_clips()[1].markers
    ]
    assert {round(start % 1, 3) for start in starts} == {0.625}


def test_the_active_one_of_several_references_is_used(shot, other_shot):
    clip = shot.clip(transcript=FIRST_LINE)
    clip.set_media_references(
        {"proxy": other_shot.clip().media_reference, "full": clip.media_reference}, "full"
    )
    annotated = annotate(clip, Settings(relink=True)).timeline
    assert (
        measure_error_ms(get_clip_metadata(annotated)[0], shot.words) < 35
    )  # a standalone clip plays its audio
    assert annotated.media_references()["proxy"].target_url == str(other_shot.path)
    assert len(annotated.markers) >= 10


def test_a_collection_of_timelines(shot, other_shot):
    collection = otio.schema.SerializableCollection(
        children=[
            make_timeline(V1=[source_shot.clip(transcript=source_shot.text)])
            for source_shot in (shot, other_shot)
        ]
    )
    assert [len(result["words"]) for result in annotate_to_metadata(collection)] == [10, 10]


def test_an_image_sequence(shot, tmp_path):
    for frame_number, frame in enumerate(decode_rgb_frames(shot.path), 1001):
        cv2.imwrite(str(tmp_path / f"shot.{frame_number}.jpg"), frame[..., ::-1])
    images = otio.schema.ImageSequenceReference(
        tmp_path.as_uri(),
        "shot.",
        ".jpg",
        1001,
        rate=25,
        frame_zero_padding=4,
        available_range=make_time_range(1001, shot.frame_count),
    )
    clip = otio.schema.Clip(
        "a",
        images,
        make_time_range(1006, shot.frame_count - 5),
        {"otio_vfa": {"transcript": FIRST_LINE}},
    )
    root = make_timeline(V1=[clip])
    assert measure_error_ms(annotate_to_metadata(root)[0], shot.words) < MAX_WORD_ERROR_MS
    (tmp_path / "shot.1040.jpg").unlink()
    assert "shot.1040.jpg" in annotate_to_metadata(root)[0]["reason"]


def test_media_conformed_to_another_rate(tmp_path):
    """Frames shot at 30 and played at 25 are counted as frames."""
    shot = Shot.render(tmp_path / "a.mov", FIRST_LINE, 30)
    annotated = annotate(
        make_timeline(V1=[replace(shot, rate=Fraction(25)).clip(transcript=FIRST_LINE)])
    )
    assert (
        measure_error_ms(get_clip_metadata(annotated.timeline)[0], shot.words) < MAX_WORD_ERROR_MS
    )
    assert 25 * annotated.timelines[0].lines[0].end == pytest.approx(30 * shot.words[-1].end, abs=5)


def test_a_range_that_the_file_lacks_is_rejected_and_timecode_corrects_a_wrong_one(timecoded_shot):
    wrong = timecoded_shot.clip(origin_frame=90_000, transcript=FIRST_LINE)
    wrong.media_reference.available_range = make_time_range(90_000, 9000)
    right = timecoded_shot.clip(origin_frame=900_000, transcript=FIRST_LINE)
    right.media_reference.available_range = make_time_range(
        899_000, 9000
    )  # the master, before consolidating
    rejected, corrected = annotate_to_metadata(make_timeline(V1=[wrong, right]))
    assert "starts at timecode 10:00:00:00" in rejected["reason"]
    assert measure_error_ms(corrected, timecoded_shot.words) < MAX_WORD_ERROR_MS


def test_an_edl_finds_its_media_by_reel_and_keeps_its_record_times(timecoded_shot, tmp_path):
    (tmp_path / "cut.edl").write_text(
        "TITLE: cut\nFCM: NON-DROP FRAME\n"
        "001  AX       V     C        00:00:00:00 00:00:00:00 01:00:00:00 01:00:02:00\n"
        "002  A001C003 B     C        10:00:00:05 10:00:03:05 01:00:04:00 01:00:07:00\n"
        "* LOC: 01:00:05:00 RED     mine\n"
    )
    (tmp_path / "script.txt").write_text(FIRST_LINE)
    settings = Settings(
        search=(timecoded_shot.path.parent,), transcript=(str(tmp_path / "script.txt"),)
    )
    annotated = annotate_file(tmp_path / "cut.edl", settings=settings)
    (results_timeline,) = annotated.timelines
    assert (results_timeline.timebase.rate, results_timeline.timebase.format_timecode(0)) == (
        25,
        "01:00:00:00",
    )
    assert get_first_word_frame(annotated) == pytest.approx(
        100 + 25 * timecoded_shot.words[0].start - 5, abs=1
    )
    assert [
        marker.name
        for marker in annotated.timeline.tracks[0][-1].markers
        if not is_generated_marker(marker)
    ] == ["mine"]


def test_a_drop_frame_edl(tmp_path):
    (tmp_path / "a.edl").write_text(
        "TITLE: a\nFCM: DROP FRAME\n001  R1 V C 00:00:00:00 00:00:01:00 01:00:59:10 01:01:00:10\n"
    )
    (results_timeline,) = annotate_file(tmp_path / "a.edl").timelines
    assert (
        results_timeline.timebase.format_timecode(
            results_timeline.timebase.round_to_frame(results_timeline.duration)
        )
        == "01:01:00;10"
    )
    assert results_timeline.timebase.round_to_frame(results_timeline.duration) == 28


@pytest.mark.parametrize("suffix", [".otioz", ".otiod", ".xml"])
def test_bundles_and_xml(shot, tmp_path, suffix):
    root = make_timeline(90_000, V1=[make_gap(10), shot.clip(start=3)])
    root.find_clips()[0].media_reference.target_url = shot.path.as_uri()
    otio.adapters.write_to_file(root, str(tmp_path / f"cut{suffix}"))
    (tmp_path / "script.txt").write_text(FIRST_LINE)
    settings = Settings(transcript=(str(tmp_path / "script.txt"),))
    annotate_file(tmp_path / f"cut{suffix}", tmp_path / "out" / "a.otio", settings)
    again = annotate_file(tmp_path / "out" / "a.otio", settings=settings)
    assert get_first_word_frame(again) == pytest.approx(10 + 25 * shot.words[0].start - 3, abs=3)


def test_xml_whose_file_is_defined_in_a_bin(shot, tmp_path):
    project = ElementTree.fromstring(
        otio.adapters.write_to_string(make_timeline(V1=[shot.clip()]), "fcp_xml")
    )
    file = project.find(".//clipitem/file")
    master = ElementTree.SubElement(project.find("project/children"), "clip")
    ElementTree.SubElement(master, "file", file.attrib).extend(file)
    file[:] = []
    ElementTree.ElementTree(project).write(tmp_path / "a.xml")
    assert annotate_file(tmp_path / "a.xml").clips[0].source.path == shot.path


def test_a_bundle_cannot_write_outside_its_directory(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.otioz", "w") as bundle:
        bundle.writestr("content.otio", make_timeline().to_json_string())
        bundle.writestr("media/../../../escaped.mov", "x")
    annotate_file(tmp_path / "a.otioz", tmp_path / "out" / "a.otio")
    assert list(tmp_path.rglob("escaped.mov")) == [
        tmp_path / "out" / "a.media" / "media" / "escaped.mov"
    ]


def test_a_timeline_with_a_byte_order_mark(shot, tmp_path):
    (tmp_path / "a.otio").write_text(
        make_timeline(V1=[shot.clip(name="é")]).to_json_string(), "utf-8-sig"
    )
    assert annotate_file(tmp_path / "a.otio").clips[0].name == "é"


def remove_vfa_metadata(value):
    if isinstance(value, list):
        return [remove_vfa_metadata(item) for item in value]
    if isinstance(value, dict):
        return {key: remove_vfa_metadata(item) for key, item in value.items() if key != "otio_vfa"}
    return round(value, 6) if isinstance(value, float) else value


def test_every_real_export_is_preserved_or_rejected_with_its_cause(shared, tmp_path):
    causes = {
        ".kdenlive": "Kdenlive",
        ".txt": "not a timeline",
        ".otio": "newer",
    }
    paths = [path for path in (shared / "samples" / "timelines").iterdir() if path.suffix != ".tsv"]
    for path in paths:
        if path.suffix in (".kdenlive", ".txt") or "marker3" in path.name:
            with pytest.raises(OtioVfaError, match=causes[path.suffix]):
                annotate_file(path, tmp_path / "a.otio")
            continue
        annotated = annotate_file(
            path, tmp_path / "a.otio", exports=["premiere-xml", "resolve-edl"]
        )
        assert annotated.clips, path.name
        assert all(
            clip.result.status == "skipped" and clip.result.reason for clip in annotated.clips
        )
        original = json.loads(read_timeline(path, Linker(path.parent)).to_json_string())
        assert remove_vfa_metadata(
            json.loads((tmp_path / "a.otio").read_text("utf-8"))
        ) == remove_vfa_metadata(original)


def test_find_lists_timecodes_and_cuts_selects(shot, other_shot, tmp_path):
    root = make_timeline(
        90_000,
        V1=[shot.clip(frames=36), shot.clip(start=36), other_shot.clip(), shot.clip()],
        A1=[
            shot.clip(transcript=FIRST_LINE),
            other_shot.clip(transcript=SECOND_LINE),
            shot.clip(transcript=FIRST_LINE),
        ],
    )
    invoke_cli("annotate", save_otio(root, tmp_path / "a.otio"))
    process = invoke_cli(
        "find",
        "MOVE the bíg",
        tmp_path / "a.annotated.otio",
        "-o",
        tmp_path / "selects.otio",
        "--handles",
        0,
    )
    start = round(25 * shot.words[3].start)
    assert any(
        f"01:00:01:{frame - 25:02}" in process.output for frame in range(start - 1, start + 2)
    )
    selects = otio.adapters.read_from_file(str(tmp_path / "selects.otio"))
    assert [len(track) for track in selects.tracks] == [3, 2]
    invoke_cli("export", tmp_path / "selects.otio", "-o", tmp_path / "selects.srt")
    assert (tmp_path / "selects.srt").read_text().split().count("move") == 2
    assert invoke_cli("find", "--exact", "big Friday", tmp_path / "a.annotated.otio").exit_code == 1
