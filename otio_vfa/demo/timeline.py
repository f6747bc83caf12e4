"""The demo's footage and timeline."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import opentimelineio as otio

from otio_vfa.core.atomic import write_atomically
from otio_vfa.core.errors import OutputError
from otio_vfa.demo import voice
from otio_vfa.demo.portrait import render_portrait_frames
from otio_vfa.formats.timeline_files import write_timeline
from otio_vfa.media.encoding import encode_media
from otio_vfa.timeline.values import METADATA_KEY

_FRAME_RATE = 25
_SILENT_LINE = "Maybe we should move the big farm away by Friday."
_SPOKEN_LINE = "My brother promised to bring a map from Palm Bay."
_DUBBED_LINE = "Mon frère va nous donner une carte de la côte."
_TIMELINE_NAME = "otio-vfa demo"


def render_shot(
    path: Path,
    speech: voice.Speech,
    frame_rate: Fraction = Fraction(_FRAME_RATE),
    *,
    with_audio: bool = True,
    timecode: str | None = None,
) -> int:
    """Write the portrait speaking `speech` to the QuickTime file `path`, and return its frame count.

    The file has an audio stream if `with_audio`, and starts at `timecode` if that is given.
    """
    frame_count = int(speech.duration * frame_rate)
    audio = (speech.samples, voice.SAMPLE_RATE) if with_audio else None
    with write_atomically(path) as temporary_path:
        frames = render_portrait_frames(speech.words, frame_count, frame_rate)
        encode_media(temporary_path, "mov", frames, frame_rate, audio, timecode)
    return frame_count


def build_demo(output_directory: Path) -> Path:
    """Render a silent shot and a dubbed shot into `output_directory`, and return the timeline's path.

    Raises:
        OutputError: The directory has a `demo.otio` that the demo did not write.
    """
    path = output_directory / "demo.otio"
    if path.exists() and _TIMELINE_NAME.encode() not in path.read_bytes():
        raise OutputError(
            f"{path} exists and is not from an earlier demo. Choose another directory."
        )
    silent_path = output_directory / "demo-silent.mov"
    spoken_path = output_directory / "demo-spoken.mov"
    silent_frame_count = render_shot(
        silent_path, voice.synthesize_speech(_SILENT_LINE), with_audio=False
    )
    frame_count = render_shot(spoken_path, voice.synthesize_speech(_SPOKEN_LINE))
    timeline = otio.schema.Timeline(
        _TIMELINE_NAME, global_start_time=_make_time(3600 * _FRAME_RATE)
    )
    video_items = [
        _make_clip(silent_path, silent_frame_count, _SILENT_LINE, "en"),
        _make_clip(spoken_path, frame_count),
    ]
    audio_items = [
        otio.schema.Gap(duration=_make_time(silent_frame_count)),
        _make_clip(spoken_path, frame_count, _SPOKEN_LINE, "en"),
    ]
    timeline.tracks.append(otio.schema.Track("V1", video_items))
    timeline.tracks.append(otio.schema.Track("A1", audio_items, kind=otio.schema.TrackKind.Audio))
    dub_path = output_directory / "demo-dub.wav"
    with write_atomically(dub_path) as temporary_path:
        samples = np.resize(
            np.pad(voice.synthesize_speech(_DUBBED_LINE, "fr").samples, (0, 9 * voice.SAMPLE_RATE)),
            frame_count * voice.SAMPLE_RATE // _FRAME_RATE,
        )
        encode_media(temporary_path, "wav", audio=(samples, voice.SAMPLE_RATE))
    dub_items = [
        otio.schema.Gap(duration=_make_time(silent_frame_count)),
        _make_clip(dub_path, frame_count, _DUBBED_LINE, "fr"),
    ]
    timeline.tracks.append(otio.schema.Track("A2", dub_items, kind=otio.schema.TrackKind.Audio))
    write_timeline(timeline, path)
    return path


def _make_time(frame_count: int) -> otio.opentime.RationalTime:
    return otio.opentime.RationalTime(frame_count, _FRAME_RATE)


def _make_clip(
    path: Path, frame_count: int, text: str = "", language: str = ""
) -> otio.schema.Clip:
    full_range = otio.opentime.TimeRange(_make_time(0), _make_time(frame_count))
    metadata = {METADATA_KEY: {"transcript": text, "language": language}} if text else {}
    media = otio.schema.ExternalReference(str(path.resolve()), full_range)
    return otio.schema.Clip(path.stem, media, full_range, metadata)
