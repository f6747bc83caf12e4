"""What gets a marker by default, and what it says."""

import json
from dataclasses import replace

import opentimelineio as otio
import pytest

from otio_vfa import Settings, annotate_file
from otio_vfa.core.sync_results import Finding, SyncLine, TrackSync
from otio_vfa.formats import kdenlive
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.marker import merge_markers_by_frame
from otio_vfa.timeline.marker_selection import build_markers
from otio_vfa.timeline.metadata import read_timeline_results
from otio_vfa.timeline.migration import add_missing_ids
from otio_vfa.timeline.otio_markers import add_stored_markers
from tests.formats.test_exports import with_words
from tests.helpers.builders import FIRST_LINE, make_time_range, save_otio

WORDS = [(text, 1 + 0.4 * n, 1.4 + 0.4 * n) for n, text in enumerate(FIRST_LINE.split())]
ADVICE = "Slip the sound 4 frames earlier."


def make_results(*lines, faults=()):
    """The results of a line of words from 1 s to 5 s, with these of sync."""
    results = read_timeline_results(next(flatten_timeline(with_words(WORDS))))
    (clip,) = results.clips
    result = replace(clip.result, sync=(TrackSync("A1", "en", lines, faults=faults),))
    return add_missing_ids(replace(results, clips=[replace(clip, result=result)]))


def test_a_ruler_gets_lines_and_faults_with_short_labels():
    results = make_results(SyncLine("", 1, 5, 90), SyncLine("", 6, 7, 10), SyncLine("", 8, 9, None))
    line, fault = build_markers(results, Settings().markers)
    assert (line.frame, line.length, line.name) == (25, 100, "Maybe we should move the big...")
    assert line.note == f"a: {FIRST_LINE} (sync of A1: 90) (cue 1) [otio-vfa]"
    assert (fault.frame, fault.colour, fault.comment) == (150, "RED", "Out of sync. (A1 10)")


def test_by_default_a_fault_is_marked_once_and_an_odd_frame_not_at_all():
    odd = Finding("open_mouth", 2, 2.1, "The lips stay open.")
    lines = SyncLine("", 1, 5, 90, findings=(odd,)), SyncLine("", 6, 7, 10), SyncLine("", 8, 9, 10)
    results = make_results(*lines, faults=(Finding("late", 6, 9, ADVICE),))
    assert [mark.name for mark in build_markers(results, ["auto"])[1:]] == ["A1 late"]
    assert [mark.name for mark in build_markers(results, ["faults"])] == [
        "A1 open mouth",
        "A1 late",
    ]


@pytest.mark.parametrize("kinds", [("auto",), ("words", "phones", "sync"), ("words", "faults")])
def test_advice_comes_first_where_marks_merge(kinds):
    results = make_results(SyncLine("", 1, 5, 90), faults=(Finding("late", 1, 5, ADVICE),))
    first = merge_markers_by_frame(build_markers(results, kinds))[0]
    assert (first.name, first.colour) == ("A1 late", "RED")
    assert first.note.startswith(ADVICE)
    assert "Maybe" in first.note


def test_resolve_gets_words_as_points_on_the_clip_and_lines_for_a_retimed_one():
    root = with_words(WORDS)
    (clip,) = root.find_clips()
    add_stored_markers(root, Settings())
    assert [(m.name, m.marked_range.duration.value) for m in clip.markers] == [
        (text, 1) for text, _, _ in WORDS
    ]
    assert not root.tracks.markers
    clip.effects.append(otio.schema.LinearTimeWarp(time_scalar=0.5))
    add_stored_markers(root, Settings())
    assert [m.metadata["otio_vfa"]["kind"] for m in [*clip.markers, *root.tracks.markers]] == [
        "lines"
    ]


@pytest.mark.parametrize(
    ("namespace", "suffix"),
    [("kdenlive", ".kdenlive.json"), ("fcp_xml", ".premiere.xml"), ("AAF", ".avid.txt")],
)
def test_the_editor_is_the_one_that_the_timeline_came_from(tmp_path, namespace, suffix):
    root = with_words(WORDS)
    root.metadata[namespace] = {}
    annotated = annotate_file(save_otio(root, tmp_path / "a.otio"))
    assert [output_file.path.name for output_file in annotated.written] == [
        "a.annotated.otio",
        f"a.annotated{suffix}",
    ]
    assert len(annotated.timeline.tracks.markers) == 1
    assert not annotated.timeline.find_clips()[0].markers
    for_resolve = annotate_file(tmp_path / "a.otio", settings=Settings(editor="resolve"))
    assert len(for_resolve.timeline.find_clips()[0].markers) == len(WORDS)


def test_kdenlives_guides_neither_overlap_nor_replace_the_editors_own():
    root = with_words(WORDS)
    root.tracks.markers.append(otio.schema.Marker("mine", make_time_range(25, 1)))
    editor_frames = read_timeline_results(next(flatten_timeline(root))).marked_frames
    results = replace(
        make_results(faults=(Finding("late", 2, 3, ADVICE),)), marked_frames=editor_frames
    )
    assert json.loads(kdenlive.format_markers(results, Settings())) == [
        {
            "pos": 26,
            "duration": 24,
            "comment": "Maybe we should move the big... (cue 1) [otio-vfa]",
            "type": 1,
        },
        {"pos": 50, "duration": 25, "comment": f"{ADVICE} (A1) [otio-vfa]", "type": 8},
    ]
