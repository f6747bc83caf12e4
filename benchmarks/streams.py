"""The video and the audio of a recording as separate files, for matching and fitting."""

from pathlib import Path

from benchmarks.common import load_test_recordings, probe_duration, run_ffmpeg
from otio_vfa.training.corpus import Recording

MONO = "-vn", "-ac", "1", "-ar", "48000"
ALIGN_TO_CONTAINER = "aresample=48000:async=1:first_pts=0"
NOISE_FILTER = "aeval=val(0)+0.02*(random(0)-0.5)"


def build_file_name(recording: Recording, suffix: str) -> str:
    return f"repair-{recording.collection}-{recording.media.stem}-{suffix}"


def extract_video(recording: Recording) -> Path:
    name = build_file_name(recording, "silent.mkv")
    return run_ffmpeg(name, "-i", recording.media, "-an", "-c:v", "copy")


def extract_audio(recording: Recording, filters: str = "anull", suffix: str = "sound") -> Path:
    name = build_file_name(recording, f"{suffix}.wav")
    return run_ffmpeg(name, "-i", recording.media, *MONO, "-af", f"{ALIGN_TO_CONTAINER},{filters}")


def select_long_lines() -> list[Recording]:
    return [line for line in load_test_recordings("ted") if probe_duration(line.media) >= 2]
