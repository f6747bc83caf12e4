"""Scores, offsets, findings and remedies, on rendered footage with known faults."""

from dataclasses import replace

import numpy as np
import pytest

from otio_vfa import Settings, annotate, annotate_file
from otio_vfa.demo import voice
from tests.helpers.builders import (
    FIRST_LINE,
    Shot,
    annotate_to_metadata,
    decode_rgb_frames,
    get_clip_metadata,
    invoke_cli,
    make_timeline,
    measure_error_ms,
    save_otio,
    write_video,
)

DUB_TEXT = "Il est certain que la côte sera déserte ce soir."


def make_delayed_clip(shot, path, offset_ms):
    """Return an audio clip of `shot`, written to `path` and delayed by `offset_ms`."""
    samples = shot.speech.samples
    positions = np.arange(len(samples)) - offset_ms * voice.SAMPLE_RATE / 1000
    delayed = np.interp(positions, np.arange(len(samples)), samples)
    return Shot.from_audio(path, replace(shot.speech, samples=delayed)).clip(transcript=shot.text)


def get_finding_kinds(entry):
    return {finding["kind"] for line in entry["lines"] for finding in line["findings"]}


def make_timeline_with_video(shot, path):
    return make_timeline(V1=[replace(shot, path=path).clip()], A1=[shot.clip(transcript=shot.text)])


@pytest.fixture(scope="module")
def dub(footage):
    return Shot.from_audio(footage / "dub.wav", voice.synthesize_speech(DUB_TEXT, "fr"))


@pytest.fixture
def dubbed(shot, dub):
    return make_timeline(
        V1=[shot.clip()],
        A1=[shot.clip(transcript=FIRST_LINE)],
        A2=[dub.clip(transcript=DUB_TEXT, language="fr")],
    )


@pytest.mark.parametrize("evidence", ["auto", "lips", "audio"])
def test_both_tracks_are_scored_with_any_evidence_setting(dubbed, shot, evidence):
    metadata = annotate_to_metadata(dubbed, evidence=evidence)[0]
    original, dub = metadata["sync"]
    assert measure_error_ms(metadata, shot.words) < 90
    assert [
        (entry["track"], entry["language"], entry["is_original"]) for entry in (original, dub)
    ] == [
        ("A1", "en", True),
        ("A2", "fr", False),
    ]
    assert original["score"] > 50
    assert dub["figures"]["shape"] < original["figures"]["shape"]
    assert abs(original["sound_late_ms"]) <= 40
    assert 0 < original["phovis_distance"] < dub["phovis_distance"]
    assert not get_finding_kinds(original)


def test_each_line_gets_a_range_marker_coloured_by_its_score(shot, other_shot, tmp_path):
    root = make_timeline(
        V1=[shot.clip(), other_shot.clip()],
        A1=[
            shot.clip(transcript=FIRST_LINE),
            make_delayed_clip(other_shot, tmp_path / "a.wav", 400),
        ],
    )
    good, fault, bad = annotate(root).timeline.tracks.markers
    assert (good.color, bad.color in ("RED", "YELLOW")) == ("GREEN", True)
    assert good.marked_range.start_time.value == pytest.approx(25 * shot.words[0].start, abs=2)
    assert good.marked_range.duration.value == pytest.approx(25 * (shot.words[-1].end - 0.5), abs=3)
    assert (fault.color, "late: slip it earlier" in fault.comment) == ("RED", True)


def test_a_dub_is_scored_with_no_original_and_times_no_words(shot, dub):
    clip = dub.clip(transcript=DUB_TEXT, language=None)
    metadata = annotate_to_metadata(
        make_timeline(V1=[shot.clip(transcript=FIRST_LINE)], A1=[clip]), dub=("A1=fr-CA",)
    )[0]
    (entry,) = metadata["sync"]
    assert (entry["language"], entry["phovis_distance"]) == ("fr-CA", None)
    assert "no reference" in entry["reason"]
    assert entry["score"] == entry["figures"]["timing"]
    assert {word["evidence"] for word in metadata["words"]} == {"lips"}


@pytest.mark.slow
def test_missing_and_silent_closures_are_located(tmp_path):
    speech = voice.synthesize_speech(
        "I had a hat at a cabana and I had a hot attack.", words_per_minute=130
    )
    phones = [phone for word in speech.words for phone in word.phones]
    opened = next(phone for phone in phones if phone.ipa == "b")
    closed = [phone for phone in phones if phone.ipa == "h"][-2]

    def get_rendered_phone(phone):
        return replace(phone, ipa={opened: "a", closed: "p"}.get(phone, phone.ipa))

    words = [
        replace(word, phones=tuple(map(get_rendered_phone, word.phones))) for word in speech.words
    ]
    shot = Shot.from_speech(tmp_path / "a.mov", replace(speech, words=words))
    text = "I had a hat at a cabana and I had a hot attack."
    (line,) = annotate_to_metadata(
        make_timeline(V1=[shot.clip()], A1=[shot.clip(transcript=text)])
    )[0]["sync"][0]["lines"]
    start_by_kind = {finding["kind"]: finding["start"] for finding in line["findings"]}
    assert start_by_kind["open_mouth"] == pytest.approx(opened.start, abs=0.08)
    assert start_by_kind["silent_closure"] == pytest.approx(closed.start, abs=0.08)


def test_the_speaking_face_is_judged_when_both_talk(shot, other_shot, tmp_path):
    pairs = zip(decode_rgb_frames(other_shot.path) * 2, decode_rgb_frames(shot.path), strict=False)
    path = write_video(tmp_path / "a.mp4", [np.hstack(pair) for pair in pairs])
    assert annotate_to_metadata(make_timeline_with_video(shot, path))[0]["sync"][0]["score"] > 50


@pytest.mark.parametrize(
    ("transform", "cause"),
    [
        (lambda frames: frames[:1] * len(frames), "listener"),
        (
            lambda frames: [
                np.pad(frame[::12, ::12][:42, :42], ((14, 14), (14, 14), (0, 0)))
                for frame in frames
            ],
            "too small",
        ),
        (lambda frames: [0 * frame for frame in frames], "No face"),
    ],
)
def test_unusable_video_gives_a_reason_and_no_score(shot, tmp_path, transform, cause):
    metadata = annotate_to_metadata(
        make_timeline_with_video(
            shot, write_video(tmp_path / "a.mp4", transform(decode_rgb_frames(shot.path)))
        )
    )[0]
    (entry,) = metadata["sync"]
    assert metadata["status"] == "ok"
    assert (entry["score"], entry["sound_late_ms"], entry["lines"][0]["score"]) == (
        None,
        None,
        None,
    )
    assert cause in entry["reason"]


def test_takes_of_one_line_are_ranked(shot, tmp_path):
    root = make_timeline(
        V1=[shot.clip(), shot.clip()],
        A1=[make_delayed_clip(shot, tmp_path / "a.wav", 280), shot.clip(transcript=FIRST_LINE)],
    )
    assert [result["sync"][0]["lines"][0]["rank"] for result in annotate_to_metadata(root)[:2]] == [
        [2, 2],
        [1, 2],
    ]


def test_slips_are_rejected_if_no_output_can_store_them(dubbed, tmp_path):
    invocation = invoke_cli(
        "annotate", save_otio(dubbed, tmp_path / "a.otio"), "--fix-sync", "-o", tmp_path / "a.csv"
    )
    assert (invocation.exit_code, "cannot hold the slips" in invocation.output) == (1, True)


def test_a_rated_sheet_is_never_overwritten(dubbed, tmp_path):
    arguments = (
        "annotate",
        save_otio(dubbed, tmp_path / "a.otio"),
        "-o",
        (sheet := tmp_path / "a.csv"),
    )
    assert [invoke_cli(*arguments).exit_code for _ in range(2)] == [0, 0]
    cells, _, cue_id = sheet.read_text("utf-8").rpartition(",")  # `Rating` precedes `Cue ID`
    sheet.write_text(rated_text := f"{cells}4,{cue_id}", "utf-8")
    assert "holds ratings" in invoke_cli(*arguments).output
    assert sheet.read_text("utf-8") == rated_text


@pytest.mark.parametrize("track_prefix", ["", "dub.wav=", "A2="])
def test_a_dub_file_and_its_cue_sheet_with_a_line_never_recorded(shot, dub, tmp_path, track_prefix):
    missing_text = "Nous avons oublié cette phrase pendant la séance."
    (tmp_path / "en.txt").write_text(FIRST_LINE)
    (tmp_path / "fr.csv").write_text(
        f"Character,Text\nANNE,{DUB_TEXT}\nANNE,{missing_text}\n", "utf-8"
    )
    texts = str(tmp_path / "en.txt"), f"{track_prefix}{tmp_path / 'fr.csv'}"
    settings = Settings(transcript=texts, language="en", dub=(f"{dub.path}=fr",))
    annotated = annotate_file(shot.path, tmp_path / "a.otio", settings)
    annotated.write_report(tmp_path / "a.html")
    metadata = get_clip_metadata(annotated.timeline)[0]
    assert measure_error_ms(metadata, shot.words) < 50
    original, dubbed = metadata["sync"]
    assert [line["text"] for line in original["lines"]] == [FIRST_LINE]
    recorded, missing = dubbed["lines"]
    assert (dubbed["track"], recorded["text"], recorded["speaker"]) == ("dub.wav", DUB_TEXT, "ANNE")
    assert (missing["text"], missing["score"], dubbed["score"]) == (
        missing_text,
        None,
        recorded["score"],
    )
    assert "never recorded" in (tmp_path / "a.html").read_text("utf-8")


def test_an_unknown_track_lists_the_available_tracks(dubbed, tmp_path):
    invocation = invoke_cli("annotate", save_otio(dubbed, tmp_path / "a.otio"), "--dub", "French")
    assert invocation.exit_code == 1
    assert "A1, A2" in invocation.output


def test_declared_dub_does_not_inherit_the_originals_language(shot, dub):
    root = make_timeline(
        V1=[shot.clip()],
        A1=[shot.clip(transcript=FIRST_LINE, language=None)],
        A2=[dub.clip(transcript=DUB_TEXT, language=None)],
    )
    entries = annotate_to_metadata(root, language="en-GB", dub=("A2",))[0]["sync"]
    assert [entry["language"] for entry in entries] == ["en-GB", "fr"]
