"""Helpers of the benchmarks, which read the corpus in the directory OTIO_VFA_SHARED."""

import io
import os
import subprocess
import tempfile
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import opentimelineio as otio

from otio_vfa import Settings, annotate
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.core.results import ClipResult
from otio_vfa.core.timings import TimedWord
from otio_vfa.language.normalization import normalize_words
from otio_vfa.media.container import probe_media
from otio_vfa.media.encoding import encode_media
from otio_vfa.training.corpus import Recording, read_corpus

CORPUS_DIRECTORY = Path(os.environ.get("OTIO_VFA_SHARED", ""), "corpus").absolute()
# It holds derived media and results, which are reused between runs.
WORK_DIRECTORY = Path(tempfile.gettempdir(), "otio-vfa-benchmarks")
WORK_DIRECTORY.mkdir(exist_ok=True)
FRAME_RATE = 25


def load_test_recordings(*collections: str) -> list[Recording]:
    """Return the recordings of `collections` that are in the test split and have text."""
    return [
        recording
        for recording in read_corpus(CORPUS_DIRECTORY)
        if recording.split == "test" and recording.collection in collections and recording.text
    ]


def probe_duration(path: Path) -> float:
    return float(probe_media(path).duration or 0)


def make_clip(
    path: Path,
    text: str | None = None,
    language: str | None = "en",
    duration: float = 0,
    start: float = 0,
) -> otio.schema.Clip:
    """Return a clip of `duration` seconds (0 for the media's duration) from `start` in `path`."""

    def make_time(seconds: float) -> otio.opentime.RationalTime:
        return otio.opentime.RationalTime(int(FRAME_RATE * seconds), FRAME_RATE)

    duration = duration or probe_duration(path)
    available_range = otio.opentime.TimeRange(make_time(0), make_time(start + duration))
    source_range = otio.opentime.TimeRange(make_time(start), make_time(duration))
    media = otio.schema.ExternalReference(str(path), available_range)
    metadata = {"otio_vfa": {"transcript": text, "language": language}}
    return otio.schema.Clip(path.stem, media, source_range, metadata)


def make_gap(frame_count: int) -> otio.schema.Gap:
    return otio.schema.Gap(duration=otio.opentime.RationalTime(frame_count, FRAME_RATE))


def make_timeline(**items_by_track: list[otio.schema.Clip]) -> otio.schema.Timeline:
    """Return a timeline. Tracks whose names start with A are audio tracks."""
    tracks = [
        otio.schema.Track(name, items, kind="Audio" if name[0] == "A" else "Video")
        for name, items in items_by_track.items()
    ]
    return otio.schema.Timeline("benchmark", tracks)


def annotate_first_track(
    root: otio.schema.Timeline, settings: Settings | None = None
) -> list[ClipResult]:
    """Annotate `root`, and return the result of each clip on its first track."""
    clips = annotate(root, settings or Settings()).clips
    return [annotated.result for annotated in clips if annotated.track == root.tracks[0].name]


def write_wav(
    stem: str, waveform: np.ndarray, sample_rate: int = SAMPLE_RATE, should_normalize: bool = True
) -> Path:
    """Return the path of `waveform` in the work directory.

    An identical file is not written again, because that would invalidate its cached features.
    """
    samples = waveform / (1.1 * np.abs(waveform).max()) if should_normalize else waveform
    encode_media(content := io.BytesIO(), "wav", audio=(samples, sample_rate))
    path = WORK_DIRECTORY / f"{stem}.wav"
    if not path.exists() or path.read_bytes() != content.getvalue():
        path.write_bytes(content.getvalue())
    return path


def run_ffmpeg(file_name: str, *arguments: object) -> Path:
    """Return `file_name` in the work directory. If it is missing, FFmpeg writes it first."""
    if not (path := WORK_DIRECTORY / file_name).exists():
        temporary_path = path.with_stem(f"{path.stem}-partial")
        command = ["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments), temporary_path]
        subprocess.run(command, check=True)
        temporary_path.rename(path)
    return path


def find_distractor(recording: Recording, candidates: list[Recording]) -> Recording:
    """Return the candidate whose text differs from that of `recording` and is closest in length."""
    return min(
        (candidate for candidate in candidates if candidate.text != recording.text),
        key=lambda candidate: abs(len(candidate.text or "") - len(recording.text or "")),
    )


def compute_auc(positive_scores: list[float], negative_scores: list[float]) -> float:
    """Return the probability that a positive score exceeds a negative one. A tie counts half."""
    signs = np.sign(np.subtract.outer(positive_scores, negative_scores))
    return round(float(signs.mean() + 1) / 2, 3)


def count_word_errors(reference: str, hypothesis: str) -> tuple[int, int]:
    """Return the count of substituted, deleted and inserted words, and that of reference words."""
    reference_words = normalize_words(reference)
    matcher = SequenceMatcher(None, reference_words, normalize_words(hypothesis), autojunk=False)
    error_count = sum(
        max(end - start, hypothesis_end - hypothesis_start)
        for tag, start, end, hypothesis_start, hypothesis_end in matcher.get_opcodes()
        if tag != "equal"
    )
    return error_count, len(reference_words)


def get_scripted_words(result: ClipResult) -> list[TimedWord]:
    return [word for word in result.words if not word.is_transcribed]
