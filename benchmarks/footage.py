"""In-sync footage whose audio can be replaced, so that its video is decoded only once."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import opentimelineio as otio

from benchmarks.common import (
    CORPUS_DIRECTORY,
    FRAME_RATE,
    annotate_first_track,
    load_test_recordings,
    make_clip,
    make_gap,
    make_timeline,
    probe_duration,
    write_wav,
)
from benchmarks.signals import change_tempo, delay_waveform, fit_length, to_samples
from otio_vfa import Settings, check
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.core.sync_results import TrackSync
from otio_vfa.training.corpus import Recording
from otio_vfa.training.recording_analysis import read_waveform

REEL_LINE_COUNT = 6
REEL_GAP_FRAMES = 30  # before each line, and after the last
EPISODE_SEQUENCE_CLIP_COUNT = 18
_PEAK = 0.5  # leaves room for added noise


@dataclass(frozen=True, eq=False)
class Footage:
    """A video track and its audio.

    Attributes:
        waveform: The original audio, at `SAMPLE_RATE`, from the first frame.
        lines: The reference interval of each sentence, if the corpus has word times.
        dubs: Waveforms as long as `waveform`, by language.
    """

    name: str
    video_items: Sequence[otio.core.Item]
    waveform: np.ndarray
    language: str | None = "en"
    lines: Sequence[Interval[float]] = ()
    dubs: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def duration(self) -> float:
        return len(self.waveform) / SAMPLE_RATE

    def check_original(self, waveform: np.ndarray, settings: Settings) -> TrackSync:
        """Return the result of `check` with `waveform` in place of the original audio."""
        return self._check_last_track(settings, A1=[_make_audio_clip(waveform, self.language)])

    def check_dub(self, waveform: np.ndarray, language: str, settings: Settings) -> TrackSync:
        """Return the result of `check` for `waveform` as a dub that is labelled `language`."""
        return self._check_last_track(
            replace(settings, dub=(f"A2={language}",)),
            A1=[_make_audio_clip(self.waveform, self.language)],
            A2=[_make_audio_clip(waveform, language)],
        )

    def _check_last_track(self, settings: Settings, **audio: list[otio.schema.Clip]) -> TrackSync:
        timeline = make_timeline(V1=[item.clone() for item in self.video_items], **audio)
        result = check(timeline, settings)
        if result.reason:
            raise RuntimeError(f"{self.name} was not checked: {result.reason}")
        return result.tracks[-1]


def _make_audio_clip(waveform: np.ndarray, language: str | None) -> otio.schema.Clip:
    """The file is named by its content, so that its features stay in the cache."""
    stem = f"track-{hashlib.sha256(waveform.tobytes()).hexdigest()[:16]}"
    return make_clip(write_wav(stem, waveform, should_normalize=False), None, language)


def _read_audio(path: Path, sample_count: int) -> np.ndarray:
    waveform = fit_length(read_waveform(Recording(path, "")), sample_count)
    return _PEAK * waveform / max(np.abs(waveform).max(), 1e-6)


def _count_samples(item: otio.core.Item) -> int:
    return to_samples(item.duration().to_seconds())


def _read_listing(file_name: str) -> list[dict[str, Any]]:
    return list(map(json.loads, (CORPUS_DIRECTORY / file_name).read_text("utf-8").splitlines()))


def load_file(path: Path, language: str | None = "en") -> Footage:
    clip = make_clip(path, None, language)
    return Footage(path.name, [clip], _read_audio(path, _count_samples(clip)), language)


def load_drama_scenes() -> list[Footage]:
    """Return the scenes of `drama`, with their broadcast dubs and the offsets of their copies."""
    scenes = []
    for entry in _read_listing("drama.jsonl"):
        scene = load_file(CORPUS_DIRECTORY / entry["media"])
        dubs = {
            language: _read_audio(CORPUS_DIRECTORY / file_name, len(scene.waveform))
            for language, file_name in entry.get("dubs", {}).items()
        }
        scenes.append(replace(scene, dubs=dubs))
    return scenes


def load_episode_sequences() -> list[Footage]:
    """Return the clips of `episodes` cut together, each without the offset that its entry gives."""
    sequences = []
    for entries in batched(_read_listing("episodes.jsonl"), EPISODE_SEQUENCE_CLIP_COUNT):
        clips, waveforms = [], []
        for entry in entries:
            path = CORPUS_DIRECTORY / entry["media"]
            # The containers are a few frames longer than their video.
            clips.append(make_clip(path, duration=probe_duration(path) - 0.1))
            waveform = read_waveform(Recording(path, ""))
            in_sync_waveform = delay_waveform(waveform, -entry["sound_late_ms"] / 1000)
            waveforms.append(fit_length(in_sync_waveform, _count_samples(clips[-1])))
        waveform = np.concatenate(waveforms)
        name = f"episodes {len(sequences) + 1}"
        sequences.append(Footage(name, clips, _PEAK * waveform / np.abs(waveform).max()))
    return sequences


def load_reels() -> list[Footage]:
    """Return the sentences of `ted` in sequences, with a gap in the video between sentences."""
    groups = batched(load_test_recordings("ted"), REEL_LINE_COUNT)
    return [
        _build_reel(f"reel {number}", recordings)
        for number, recordings in enumerate(groups, 1)
        if len(recordings) == REEL_LINE_COUNT
    ]


def _build_reel(name: str, recordings: Sequence[Recording]) -> Footage:
    silence = np.zeros(to_samples(REEL_GAP_FRAMES / FRAME_RATE), np.float32)
    items, waveforms, lines = [], [silence], []
    for recording in recordings:
        start = sum(map(len, waveforms)) / SAMPLE_RATE
        items += [make_gap(REEL_GAP_FRAMES), make_clip(recording.media)]
        waveforms += [_read_audio(recording.media, _count_samples(items[-1])), silence]
        lines.append(Interval(start + recording.words[0].start, start + recording.words[-1].end))
    return Footage(name, items, np.concatenate(waveforms), lines=lines)


@cache
def load_spoken_sentences(language: str) -> list[np.ndarray]:
    """Return Common Voice's test sentences, trimmed to their words to remove clicks and breaths."""
    recordings = [
        recording
        for recording in load_test_recordings("common-voice")
        if recording.language == language
    ]
    clips = [make_clip(recording.media, recording.text, language) for recording in recordings]
    results = annotate_first_track(
        make_timeline(A1=clips), Settings(whisper="openai/whisper-tiny", speaker_count=0)
    )
    sentences = []
    for recording, result in zip(recordings, results, strict=True):
        if words := [word for word in result.words if not word.is_transcribed]:
            speech = read_waveform(recording)[
                to_samples(words[0].start) : to_samples(words[-1].end)
            ]
            sentences.append(_PEAK * speech / np.abs(speech).max())
    return sentences


def build_dub(reel: Footage, language: str, delays: Sequence[float] = ()) -> np.ndarray:
    """Return a dub of `reel` with no music or effects: unrelated sentences, stretched to its lines.

    `delays` gives the seconds by which each line is moved.
    """
    unused_sentences = list(load_spoken_sentences(language))
    dub = np.zeros_like(reel.waveform)
    for line, delay in zip(reel.lines, delays or [0] * len(reel.lines), strict=True):
        sample_count = to_samples(line.duration)
        length_errors = [abs(np.log(len(sentence) / sample_count)) for sentence in unused_sentences]
        sentence = unused_sentences.pop(int(np.argmin(length_errors)))
        stretched = fit_length(change_tempo(sentence, len(sentence) / sample_count), sample_count)
        dub[to_samples(line.start + delay) :][:sample_count] += stretched
    return dub
