"""Words and verdicts on timelines whose levels or multicam clips decide what plays."""

import opentimelineio as otio

from otio_vfa import Settings, annotate
from tests.helpers.builders import make_timeline
from tests.helpers.editor_metadata import PREMIERE_SEQUENCE, make_nest, make_resolve_effect


def list_words(annotated):
    return [word.text for line in annotated.timelines[0].lines for word in line.words]


def test_a_sentence_that_keyframes_mute_gets_no_words(long_shot):
    clip = long_shot.clip(transcript=long_shot.text)
    frame = int(25 * long_shot.words[10].start) - 2
    clip.effects.append(make_resolve_effect(volume={frame: -100, frame + 1: 0}))
    annotated = annotate(make_timeline(A1=[clip]), Settings())
    assert list_words(annotated) == [word.text for word in long_shot.words[10:]]


def test_a_premiere_multicam_clip_gets_its_words_once_and_no_verdict(shot, tmp_path):
    (copy_path := tmp_path / f"b{shot.path.suffix}").write_bytes(shot.path.read_bytes())
    (transcript := tmp_path / "script.txt").write_text(shot.text)
    tracks = [otio.schema.Track("", [shot.clip()], kind=kind) for kind in ["Video", "Audio"] * 2]
    for track in tracks[2:]:
        track[0].media_reference.target_url = str(copy_path)
    nest = make_nest("Scene", tracks, 0, shot.frame_count, {"PremierePro_OTIO": PREMIERE_SEQUENCE})
    annotated = annotate(
        make_timeline(V1=[nest], A1=[nest.clone()]),
        Settings(transcript=(str(transcript),), language="en"),
    )
    assert list_words(annotated) == [word.text for word in shot.words]
    assert [track.verdict for track in annotated.checked.tracks if track.verdict == "fail"] == []
    assert annotated.checked.verdict == "unchecked"
    assert "'Scene' holds several camera angles" in annotated.checked.reason
