"""Media and timelines for tests. Every shot's word times are exact."""

import json
import subprocess
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import opentimelineio as otio
from click.testing import CliRunner

from otio_vfa import Settings, annotate
from otio_vfa.cli.main import main
from otio_vfa.demo import voice
from otio_vfa.demo.timeline import render_shot
from otio_vfa.formats.timeline_exports import build_adapter_exports
from otio_vfa.media.encoding import encode_media

FIRST_LINE = "Maybe we should move the big farm away by Friday."
SECOND_LINE = "My brother promised to bring a map from Palm Bay."
UNSPOKEN_LINE = "Seventeen quick zebras crossed the frozen creek yesterday."


@dataclass(frozen=True)
class Shot:
    path: Path
    speech: voice.Speech
    frame_count: int
    rate: Fraction

    @classmethod
    def render(cls, path, text, rate=25, margin=0.5, **options):
        return cls.from_speech(
            path, voice.synthesize_speech(text, padding_seconds=margin), rate, **options
        )

    @classmethod
    def from_speech(cls, path, speech, rate=25, **options):
        return cls(
            path, speech, render_shot(path, speech, Fraction(rate), **options), Fraction(rate)
        )

    @classmethod
    def from_audio(cls, path, speech):
        encode_media(path, "wav", audio=(speech.samples, voice.SAMPLE_RATE))
        return cls(path, speech, int(speech.duration * 25), Fraction(25))

    @property
    def words(self):
        return self.speech.words

    @property
    def text(self):
        return " ".join(word.text for word in self.words)

    def clip(self, start=0, frames=None, origin_frame=0, name=None, **metadata):
        """`origin_frame` is the media's start timecode; `metadata` goes under `otio_vfa`."""
        media = otio.schema.ExternalReference(
            str(self.path), make_time_range(origin_frame, self.frame_count, self.rate)
        )
        source_range = make_time_range(
            origin_frame + start, frames or self.frame_count - start, self.rate
        )
        if "transcript" in metadata:
            metadata.setdefault("language", "en")
        return otio.schema.Clip(
            name or Path(self.path).stem,
            media,
            source_range,
            {"otio_vfa": metadata} if metadata else {},
        )


def make_time_range(start, frames, rate=25):
    times = (otio.opentime.RationalTime(float(value), float(rate)) for value in (start, frames))
    return otio.opentime.TimeRange(*times)


def make_gap(frames, rate=25):
    return otio.schema.Gap(source_range=make_time_range(0, frames, rate))


def make_timeline(start=0, rate=25, **tracks):
    """Return a timeline with `tracks` by name. A name that starts with A is an audio track."""
    root = otio.schema.Timeline(
        "test", global_start_time=otio.opentime.RationalTime(start, float(rate))
    )
    for name, items in tracks.items():
        root.tracks.append(
            otio.schema.Track(name, items, kind="Audio" if name[0] == "A" else "Video")
        )
    return root


def save_otio(root, path):
    otio.core.serialize_json_to_file(root, str(path))
    return path


def get_clip_metadata(root):
    """Return the `otio_vfa` metadata of each clip, as it is serialized."""
    clips = [root] if isinstance(root, otio.schema.Clip) else root.find_clips()
    return [json.loads(clip.to_json_string())["metadata"].get("otio_vfa", {}) for clip in clips]


def annotate_to_metadata(root, **settings):
    """Annotate `root` with `settings`, and return the metadata of each clip."""
    return get_clip_metadata(annotate(root, Settings(**settings)).timeline)


def measure_error_ms(result, expected_words):
    """Return the mean boundary error of `result`'s words, whose texts must equal `expected_words`'."""
    assert [word["text"] for word in result["words"]] == [word.text for word in expected_words], (
        result.get("reason")
    )
    actual_times = [(word["start"], word["end"]) for word in result["words"]]
    expected_times = [(word.start, word.end) for word in expected_words]
    return 1000 * np.abs(np.subtract(actual_times, expected_times)).mean()


def export_texts(root, format_name, settings):
    """Return the text of each file that an adapter writes for `root`."""
    return [export.text for export in build_adapter_exports(root, format_name, settings)]


def invoke_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def run_subprocess(*arguments, **options):
    return subprocess.run(
        list(map(str, arguments)), capture_output=True, text=True, check=False, **options
    )


def decode_rgb_frames(path):
    with av.open(str(path)) as media:
        return [frame.to_ndarray(format="rgb24") for frame in media.decode(video=0)]


def write_video(path, images, times=None, codec="libx264", pixel_format="yuv420p", prepare=None):
    """Encode `images` at `times` in seconds (default: 25 fps). `prepare` may configure the stream."""
    with av.open(str(path), "w") as media:
        stream = media.add_stream(codec, 25)
        encoder = stream.codec_context
        encoder.height, encoder.width = images[0].shape[:2]
        encoder.pix_fmt, encoder.bit_rate = pixel_format, 3_000_000
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            if times is not None:
                frame.pts, frame.time_base = round(1000 * times[index]), Fraction(1, 1000)
            media.mux(stream.encode(frame))
        media.mux(stream.encode())
    return path


def write_audio_streams(path, *streams, starts=None):
    """Each stream is (layout, channels x samples); `starts` gives each one's start in seconds."""
    with av.open(str(path), "w") as media:
        outputs = [
            media.add_stream("pcm_s16le", voice.SAMPLE_RATE, layout=layout) for layout, _ in streams
        ]
        for index, (output, (layout, channels)) in enumerate(zip(outputs, streams, strict=True)):
            interleaved = (np.array(channels).T.reshape(1, -1) * 32000).astype(np.int16)
            frame = av.AudioFrame.from_ndarray(interleaved, "s16", layout)
            frame.sample_rate, frame.time_base = voice.SAMPLE_RATE, Fraction(1, voice.SAMPLE_RATE)
            frame.pts = round(starts[index] * voice.SAMPLE_RATE) if starts else 0
            media.mux([*output.encode(frame), *output.encode()])
    return path
