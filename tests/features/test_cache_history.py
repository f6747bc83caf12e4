"""Results are the same from an empty cache, with no cache, and after any earlier run."""

import hashlib
import wave
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from random import Random

import numpy as np
import pytest

from otio_vfa import Settings
from otio_vfa.core.edit_list import ClipRange
from otio_vfa.core.errors import MediaError
from otio_vfa.core.interval import Interval
from otio_vfa.core.interval_index import build_visible_video_index
from otio_vfa.core.media_ranges import VideoRange, get_frame_range
from otio_vfa.core.progress import ignore_progress
from otio_vfa.dialogue.classification import classify_tracks
from otio_vfa.dialogue.language_windows import split_windows
from otio_vfa.dialogue.roles import Roles
from otio_vfa.engines.whisper_requests import WhisperResult
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.features.language_identifier import LanguageIdentifier
from otio_vfa.features.records import AudioFeatures, VideoFeatures
from otio_vfa.features.transcriber import Transcriber
from otio_vfa.features.workers import LocalWorkers
from otio_vfa.words.clip_runs import merge_into_runs
from otio_vfa.words.repeats import RecordedSpeech
from otio_vfa.words.transcription_windows import plan_windows
from otio_vfa.words.window_transcriber import WindowRequest, _run_whisper
from tests.helpers.builders import FIRST_LINE
from tests.helpers.synthetic_features import FakeFeatureExtractor, make_edit_list, make_timed_words

TAKE_SECONDS = 100
SEEDS = range(3)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OTIO_VFA_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def take_path(tmp_path_factory):
    with wave.open(str(path := tmp_path_factory.mktemp("take") / "take.wav"), "wb") as output:
        output.setparams((1, 2, 16_000, 0, "NONE", ""))
        output.writeframes(np.random.default_rng(0).bytes(32_000 * TAKE_SECONDS))
    return path


@pytest.fixture(scope="module")
def make_clip(take_path):
    factory = FakeFeatureExtractor()

    def build_clip(track, at, start, seconds):
        clip = factory.clip(track, take_path.name, 0, start, seconds, media_duration=TAKE_SECONDS)
        span = Interval(Fraction(at), Fraction(at) + clip.span.duration)
        source = replace(clip.source, path=take_path)
        return replace(clip, source=source, time_map=replace(clip.time_map, span=span))

    return build_clip


@pytest.fixture
def extracted_ranges(monkeypatch):
    """The ranges that fake workers receive. Their features depend on both ends of the range."""
    sources = []

    def extract_features(self, source):
        sources.append(source)
        frames = get_frame_range(source)
        if isinstance(source, VideoRange):
            return VideoFeatures((), (frames.start, frames.stop))
        return AudioFeatures(np.zeros(0), np.array([frames.start, frames.stop]))

    monkeypatch.setattr(LocalWorkers, "extract_features", extract_features)
    return sources


def make_random_edit(random, make_clip):
    """Return up to five linked cuts from the take, and a cutaway over some of them."""
    clips, at = [make_clip("V2", random.uniform(0, 20), random.uniform(0, 90), 6)], 0
    for _ in range(random.randint(1, 5)):
        start = random.uniform(0, TAKE_SECONDS - 2)
        seconds = random.uniform(1, min(50, TAKE_SECONDS - start - 0.1))
        clips += [make_clip(track, at, start, seconds) for track in ("V1", "A1")]
        at = clips[-1].span.end
    return clips


def extract_clips(clips, **settings):
    """Return the span, origin and features of each chunk of each of `clips`."""
    edit_list = make_edit_list(clips)
    with closing(FeatureExtractor(Settings(workers=1, **settings), ignore_progress)) as extractor:
        visible = build_visible_video_index(edit_list).entries
        extractor.prefetch(edit_list, [ClipRange(clip, span) for span, clip in visible[::2]])
        store = extractor.extract(edit_list, clips)
        return [
            [
                (span, chunk.origin, repr(chunk.load()))
                for span, chunk in store.get_chunks(clip, clip.span)
            ]
            for clip in clips
        ]


@pytest.mark.parametrize("seed", SEEDS)
def test_features_do_not_depend_on_earlier_edits(extracted_ranges, make_clip, seed):
    random = Random(seed)
    for clips in (make_random_edit(random, make_clip) for _ in range(3)):
        chunks = extract_clips(clips)
        assert chunks == extract_clips(clips, cache=False)
        for clip, clip_chunks in zip(clips, chunks, strict=True):
            spans = [span for span, *_ in clip_chunks]
            assert Interval(spans[0].start, spans[-1].end) == clip.span
            assert all(before.end == after.start for before, after in pairwise(spans))
    assert max(source.duration for source in extracted_ranges) <= 40


@pytest.mark.parametrize("seed", SEEDS)
def test_moves_razor_cuts_and_short_deletions_extract_nothing(extracted_ranges, make_clip, seed):
    random = Random(seed)
    extract_clips([make_clip(track, 0, 0, TAKE_SECONDS) for track in ("V1", "A1")])
    extracted_ranges.clear()
    cuts = [0, *sorted(random.sample(range(3, TAKE_SECONDS - 2, 3), 5)), TAKE_SECONDS]
    ranges = [
        (start + random.uniform(0, 0.45), end - random.uniform(0, 0.45))
        for start, end in pairwise(cuts)
    ]
    clips = [
        make_clip(track, Fraction(2401 * index, 24), start, end - start)
        for index, (start, end) in enumerate(random.sample(ranges, len(ranges)))
        for track in ("V1", "A1")
    ]
    assert all(extract_clips(clips))
    assert extracted_ranges == []


def test_a_longer_trim_extracts_only_the_chunk_at_that_end(extracted_ranges, make_clip):
    extract_clips([make_clip("V1", 0, 10, 80)])
    extracted_ranges.clear()
    extract_clips([make_clip("V1", 0, 20, 70)])
    assert [(source.start, source.duration) for source in extracted_ranges] == [(20, 10)]


@pytest.mark.parametrize("damaged_time", [12, 18])
def test_damage_fails_only_the_clip_that_plays_it(make_clip, monkeypatch, damaged_time):
    def extract_features(self, source):
        if source.start <= damaged_time < source.start + source.duration:
            raise MediaError("Damaged.")
        return VideoFeatures((), ())

    monkeypatch.setattr(LocalWorkers, "extract_features", extract_features)
    chunks = extract_clips([make_clip("V1", 0, 10, 5), make_clip("V1", 5, 15, 5)])
    assert list(map(bool, chunks)) == [damaged_time > 15, damaged_time < 15]


def compute_digest(waveform):
    return hashlib.sha256(waveform.tobytes()).hexdigest()


@pytest.fixture
def run_engines(take_path, monkeypatch):
    """A function that runs fakes of both Whisper stages, whose output depends on every sample."""
    extractor, waveforms = FakeFeatureExtractor(), []
    starts = np.cumsum(np.random.default_rng(0).uniform(3.6, 4.6, 23)).round(2) - 3
    words = [word for start in starts for word in make_timed_words(FIRST_LINE, start)]
    extractor.record(take_path.name, words)

    def transcribe(self, requests):
        waveforms.extend(request.waveform for request in requests)
        return [
            WhisperResult(f"{compute_digest(request.waveform)} {request.language_windows}", "en")
            for request in requests
        ]

    def score_languages(self, index, batch):
        waveforms.extend(batch)
        rows = [0.9 + int(compute_digest(waveform)[:4], 16) / 1e6 for waveform in batch]
        return ["en", "de"], np.column_stack([rows, 1 - np.array(rows)])

    monkeypatch.setattr(Transcriber, "__call__", transcribe)
    monkeypatch.setattr(LanguageIdentifier, "_run_model", score_languages)

    def run_on_clip(clip, **options):
        """Return the outputs for `clip`, and the number of waveforms that missed the cache."""
        waveforms.clear()
        settings, edit_list = Settings(device="cpu", **options), make_edit_list([clip])
        audio = extractor.extract(edit_list, [clip])
        (track,) = classify_tracks(audio, Roles.from_settings(edit_list, settings), {}).values()
        speech = RecordedSpeech(*merge_into_runs([clip]), track.get_phrases(), [])
        requests = [WindowRequest(window, (), True) for window in plan_windows(speech)]
        outputs = _run_whisper(requests, audio, Transcriber(settings))
        with closing(LanguageIdentifier(settings)) as identifier:
            scores = identifier.submit(audio, clip.track_path, split_windows(speech.phrases))()
        texts = [result.text for result, _ in outputs]
        return (texts, scores.probabilities.tolist()), len(waveforms)

    return run_on_clip


def test_whisper_output_does_not_depend_on_earlier_edits(run_engines, make_clip):
    random = Random(0)
    for _ in range(3):
        start, seconds = random.uniform(0, 5), random.uniform(30, 40)
        clip = make_clip("A1", 1, start, seconds)
        outputs, _ = run_engines(clip)
        assert all(outputs) and outputs == run_engines(clip, cache=False)[0]
        moved_clip = make_clip("A1", Fraction(random.randrange(24, 2400), 24), start, seconds)
        assert run_engines(moved_clip) == (outputs, 0)
        assert run_engines(moved_clip, cache=False)[0] == outputs


def test_another_vocabulary_is_transcribed_again(run_engines, make_clip):
    run_engines(clip := make_clip("A1", 0, 0, 10))
    assert run_engines(clip, vocabulary=["Palm Bay"])[1] == 1
