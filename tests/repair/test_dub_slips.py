"""`--fix-sync` moves a dub only with `--fix-dubs`."""

import pytest

from tests.helpers.builders import (
    make_timeline,
)
from tests.helpers.repair_project import FakeRepairProject, make_clip, shift_words
from tests.helpers.synthetic_dubs import ORIGINAL, make_dub_words


@pytest.mark.parametrize("options", [{}, {"dub": ("A2",)}])
def test_dub_is_unchanged_although_its_track_has_the_originals_name(options):
    project = FakeRepairProject(
        {"boom": 99, "dub": 99},
        boom=shift_words(ORIGINAL, 0.6),
        dub=shift_words(make_dub_words(0.6)),
    )
    root = make_timeline(V1=[make_clip("picture")], A1=[make_clip("boom")], A2=[make_clip("dub")])
    root.tracks[1].name = root.tracks[2].name = "Dialogue"
    applied, unrepaired = project.repair(root, options=options)
    assert project.get_slip_frames("Dialogue") == [15, 0]
    assert (applied.track_id, applied.refusal) == ("A1", None)
    assert (unrepaired.track_id, unrepaired.frames, "--fix-dubs" in unrepaired.refusal) == (
        "A2",
        15,
        True,
    )


def test_fix_dubs_slips_a_dub_by_its_own_offset():
    project = FakeRepairProject(
        boom=shift_words(ORIGINAL, 0.6), dub=shift_words(make_dub_words(-1.0))
    )
    project.repair(A1=[make_clip("boom")], A2=[make_clip("dub")], options={"fix_dubs": True})
    assert (project.get_slip_frames("A1"), project.get_slip_frames("A2"), project.verdicts) == (
        [15],
        [-25],
        ["pass"] * 2,
    )


@pytest.mark.parametrize("step_seconds", [-1.0, 1.2])
def test_fix_dubs_conforms_a_dub_that_was_made_for_another_cut(step_seconds):
    words = [word.shift_times(step_seconds * (word.start > 15.5)) for word in make_dub_words()]
    project = FakeRepairProject(boom=shift_words(ORIGINAL), dub=shift_words(words))
    project.repair(A1=[make_clip("boom")], A2=[make_clip("dub")], options={"fix_dubs": True})
    assert project.get_slip_frames("A2") == [0, 25 * step_seconds]
    assert project.verdicts == ["pass"] * 2
