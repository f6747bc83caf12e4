"""Tiny media files with no content, and the edit lists of timelines that use them."""

from fractions import Fraction

import av
import numpy as np
import opentimelineio as otio

from otio_vfa import Settings
from otio_vfa.core.interval_index import build_visible_video_index
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.linker import Linker
from otio_vfa.timeline.media_clips import build_edit_list
from tests.helpers.builders import make_time_range

SAMPLE_RATE = 200


def write_blank_media(path, frame_count, channel_counts=(), timecode=None, rate=25, width=16):
    """Write a QuickTime file with an audio stream for each of `channel_counts`."""
    with av.open(str(path), "w") as media:
        media.metadata.update({"timecode": timecode} if timecode else {})
        video = media.add_stream("rawvideo", rate, width=width, height=2, pix_fmt="uyvy422")
        streams = [_add_audio_stream(media, count) for count in channel_counts]
        frame = av.VideoFrame(width, 2, "uyvy422")
        for index in range(frame_count):
            frame.pts, frame.time_base = index, 1 / Fraction(rate)
            media.mux(video.encode(frame))
        for stream in streams:
            _write_silence(media, stream, frame_count / rate)
    return path


def write_blank_wav(path, seconds, channel_count, start_seconds=0):
    """Write a broadcast WAV that starts `start_seconds` after midnight."""
    with av.open(str(path), "w", options={"write_bext": "1"}) as media:
        media.metadata["time_reference"] = str(round(start_seconds * SAMPLE_RATE))
        _write_silence(media, _add_audio_stream(media, channel_count), seconds)
    return path


def _add_audio_stream(media, channel_count):
    return media.add_stream("pcm_s16le", SAMPLE_RATE, layout=f"{channel_count}c")


def _write_silence(media, stream, seconds):
    layout = stream.codec_context.layout
    samples = np.zeros((1, round(seconds * SAMPLE_RATE) * layout.nb_channels), np.int16)
    frame = av.AudioFrame.from_ndarray(samples, "s16", layout)
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    media.mux([*stream.encode(frame), *stream.encode()])


def make_clip(url, start, frame_count, name="", available_range=None, effects=(), **metadata):
    media = otio.schema.ExternalReference(str(url), available_range)
    clip = otio.schema.Clip(name, media, make_time_range(start, frame_count), metadata)
    clip.effects.extend(effects)
    return clip


def read_edit_list(root, base_directory):
    return build_edit_list(next(flatten_timeline(root)), Linker(base_directory), Settings())


def list_visible_shots(edit_list):
    """Return the start frame and the file's stem of each visible shot."""
    entries = build_visible_video_index(edit_list).entries
    return [(span.start * 25, clip.source.path.stem) for span, clip in entries]


def list_played_channels(clip):
    """Return the (stream, channel) pairs that the audio `clip` selects."""
    source = clip.source
    return [*((source.stream, channel) for channel in source.channels), *source.extra_channels]
