"""Cached features are reused after a trim, and media that no result needs is not extracted."""

from fractions import Fraction

import pytest

from otio_vfa import Settings, annotate
from otio_vfa.core.media_ranges import VideoRange
from otio_vfa.engines.whisper_requests import WhisperResult
from otio_vfa.features.language_scores import LanguageScores
from otio_vfa.features.workers import LocalWorkers
from otio_vfa.words import window_transcriber
from tests.helpers.builders import (
    FIRST_LINE,
    SECOND_LINE,
    Shot,
    get_clip_metadata,
    make_gap,
    make_timeline,
)
from tests.helpers.synthetic_features import FakeFeatureExtractor, make_timed_words


@pytest.fixture
def extracted_ranges(tmp_path, monkeypatch):
    """The list of ranges that are sent to workers, with an initially empty cache."""
    monkeypatch.setenv("OTIO_VFA_CACHE", str(tmp_path / "cache"))
    extract_features, sources = LocalWorkers.extract_features, []
    monkeypatch.setattr(
        LocalWorkers,
        "extract_features",
        lambda self, source: sources.append(source) or extract_features(self, source),
    )
    return sources


def annotate_first_clip(root, **settings):
    return get_clip_metadata(annotate(root, Settings(workers=1, **settings)).timeline)[0]


@pytest.mark.parametrize("evidence", ["auto", "lips"])
def test_a_short_trim_of_a_whole_take_extracts_nothing(extracted_ranges, footage, evidence):
    take = Shot.render(footage / "film.mov", FIRST_LINE, Fraction(24000, 1001))

    def build_timeline(trim):
        frames = take.frame_count - 2 * trim
        return make_timeline(
            rate=take.rate,
            V1=[take.clip(trim, frames, transcript=FIRST_LINE)],
            A1=[take.clip(trim, frames)],
        )

    annotate_first_clip(build_timeline(0), evidence=evidence)
    for trim in (1, 3, 8):
        extracted_ranges.clear()
        actual = annotate_first_clip(build_timeline(trim), evidence=evidence)
        assert extracted_ranges == []
    assert actual["words"]
    assert actual == annotate_first_clip(build_timeline(8), evidence=evidence, cache=False)


def test_a_trim_with_a_script_extracts_no_more_audio_for_its_handles(
    extracted_ranges, shot, tmp_path
):
    (script := tmp_path / "script.txt").write_text(FIRST_LINE)
    for trim in (1, 5):
        extracted_ranges.clear()
        root = make_timeline(A1=[shot.clip(trim, shot.frame_count - 2 * trim)])
        assert len(annotate_first_clip(root, transcript=(script,))["words"]) == 10
    assert extracted_ranges == []


def replace_whisper(monkeypatch, transcribe_window):
    def run_fake_whisper(requests, *_):
        results = (WhisperResult(transcribe_window(*request[:2]), "en") for request in requests)
        return [(result, LanguageScores()) for result in results]

    monkeypatch.setattr(window_transcriber, "_run_whisper", run_fake_whisper)


def test_speech_that_whisper_omits_is_retried(extracted_ranges, long_shot, monkeypatch):
    def transcribe_window(window, languages):
        whisper_requests.append(languages)
        return SECOND_LINE if window.run.source_range.end > long_shot.words[12].end else FIRST_LINE

    def transcribe_clip():
        return " ".join(
            word["text"]
            for word in annotate_first_clip(make_timeline(A1=[long_shot.clip()]))["words"]
        )

    whisper_requests = []
    replace_whisper(monkeypatch, transcribe_window)
    assert transcribe_clip() == long_shot.text
    assert whisper_requests == [(), ("en",)]


def test_video_under_a_cutaway_is_not_extracted(extracted_ranges, footage, other_shot):
    take = Shot.render(footage / "covered.mov", f"{FIRST_LINE} {SECOND_LINE} {FIRST_LINE}")
    root = make_timeline(
        V1=[take.clip()],
        V2=[make_gap(75), *(other_shot.clip(0, 50) for _ in range(3))],
        A1=[take.clip(transcript=take.text)],
    )
    assert len(annotate_first_clip(root)["words"]) == 30
    video_ranges = [
        source
        for source in extracted_ranges
        if source.path == take.path and isinstance(source, VideoRange)
    ]
    assert [(source.start, source.duration) for source in video_ranges][:1] == [(0, 4)]
    assert all(source.start >= 8 for source in video_ranges[1:])


def test_lips_that_speak_far_from_any_speech_are_a_dropout_under_ambience_too():
    line, extractor = f"{FIRST_LINE} {SECOND_LINE}", FakeFeatureExtractor()
    extractor.record(
        "video",
        faces=[[word for start in (20, 150, 250) for word in make_timed_words(line, start)]],
    )
    extractor.record("audio", make_timed_words(line, 32), ambience=-40)
    clips = [extractor.clip("V1", "video", 0, 0, 300), extractor.clip("A1", "audio", 0, 0, 240)]
    (track,) = extractor.check(clips)
    assert [fault.kind for fault in track.faults] == ["offset", "dropout", "dropout"]
    assert track.sound_late_ms == pytest.approx(12_000, abs=15)
