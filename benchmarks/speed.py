"""Time and memory, with start-up included. Elapsed times need an otherwise idle machine."""

from collections.abc import Sequence
from pathlib import Path

import opentimelineio as otio

from benchmarks.common import WORK_DIRECTORY, load_test_recordings, make_clip, make_timeline
from benchmarks.feature_commands import (
    FEATURE_NAMES,
    build_annotate_commands,
    build_check_commands,
    build_feature_commands,
)
from benchmarks.processes import measure_command, measure_decoding
from benchmarks.programmes import (
    Programme,
    build_long_programme,
    build_short_programme,
    encode_scene,
    encode_take,
)
from otio_vfa.training.corpus import Recording

VLOGS_PER_MINUTE = 4


def measure_word_jobs(minutes: int, video_format: str, whisper: str) -> None:
    """Time vlogs' given texts from the lips, and then run the default job with no text."""
    recordings = load_test_recordings("vlog")[: VLOGS_PER_MINUTE * minutes]
    paths = [encode_take(recording.media, video_format) for recording in recordings]
    decoding = measure_decoding(paths)
    print(f"decoding {len(paths)} vlogs as {video_format}: {decoding.cpu_seconds:.1f} CPU s")
    for label, evidence in (("a given text, from the lips", "lips"), ("no text", "auto")):
        path = _write_vlog_timeline(recordings, paths, has_text=evidence == "lips")
        command = build_annotate_commands(path, evidence=evidence, whisper=whisper)["command"]
        usage = measure_command(command, "vlogs")
        print(label, usage.format_ratios(decoding), usage, sep=" | ")


def _write_vlog_timeline(
    recordings: Sequence[Recording], paths: Sequence[Path], has_text: bool
) -> Path:
    """With `has_text`, the clips have transcripts and no audio."""
    texts = [recording.text if has_text else None for recording in recordings]
    tracks = {"V1": list(map(make_clip, paths, texts))}
    tracks |= {} if has_text else {"A1": list(map(make_clip, paths))}
    otio.core.serialize_json_to_file(
        make_timeline(**tracks), str(path := WORK_DIRECTORY / "vlogs.otio")
    )
    return path


def measure_check(minutes: int, video_format: str) -> None:
    """Check drama with four dubs."""
    programme = build_long_programme(minutes, video_format)
    decoding = measure_decoding([encode_scene(video_format)], minutes)
    usage = measure_command(build_check_commands(programme)["command"], "check")
    print(f"decoding {programme.name}: {decoding.cpu_seconds:.1f} CPU s")
    print("check with four dubs", usage.format_ratios(decoding), usage, sep=" | ")


def measure_clip(whisper: str, features: Sequence[str], interfaces: Sequence[str]) -> None:
    """Run each feature on a 3 s clip. Every analysis but that of `trimmed` starts with no cache."""
    warm_features = "report", "trimmed"
    cold_features = [name for name in FEATURE_NAMES if name not in warm_features]
    _measure_features(build_short_programme(), whisper, features, interfaces, cold_features)


def measure_programme(
    minutes: int,
    period_minutes: int,
    video_format: str,
    whisper: str,
    features: Sequence[str],
    interfaces: Sequence[str],
) -> None:
    """Run `dubs` with no cache on drama, and then the other features with the cache that it left."""
    programme = build_long_programme(minutes, video_format, period_minutes)
    scene_path = encode_scene(video_format, period_minutes)
    decoding = measure_decoding([scene_path], minutes / period_minutes)
    print(f"decoding {programme.name}: {decoding.cpu_seconds:.1f} CPU s")
    _measure_features(programme, whisper, features, interfaces, ["dubs"])


def _measure_features(
    programme: Programme,
    whisper: str,
    features: Sequence[str],
    interfaces: Sequence[str],
    cold_features: Sequence[str],
) -> None:
    for feature, commands in build_feature_commands(programme, whisper).items():
        for interface, command in commands.items():
            if feature in features and interface in interfaces:
                usage = measure_command(command, programme.name, feature in cold_features)
                print(feature, interface, usage, sep=" | ")
