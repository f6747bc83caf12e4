"""The inputs of the speed benchmarks: a 3 s clip and a long programme, each with four dubs and a script."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import opentimelineio as otio
import pysubs2

from benchmarks.common import (
    CORPUS_DIRECTORY,
    WORK_DIRECTORY,
    load_test_recordings,
    make_clip,
    make_timeline,
    probe_duration,
    run_ffmpeg,
)
from otio_vfa import Settings, annotate

# A minute of edited drama, with its broadcast dubs beside it.
SCENE_PATH = CORPUS_DIRECTORY / "drama" / "bridge.mkv"
DUBS = [("de", 0), ("fr", 0), ("de", 80), ("fr", 80)]  # language, and delay in ms
_GRAIN_FILTER = "noise=alls=6:allf=t"
_PCM_OPTIONS = ("-c:a", "pcm_s16le", "-ar", 48_000)
_CLIP_SECONDS = 15


@dataclass(frozen=True)
class VideoFormat:
    encoder_options: str
    height: int = 1080
    has_grain: bool = True  # a camera's noise, without which upscaled video is cheap to decode

    def build_options(self, geometry_filters: str) -> list[object]:
        """Return FFmpeg's options for a MOV file whose frames are sized by `geometry_filters`."""
        filters = ",".join([geometry_filters, "setsar=1", *[_GRAIN_FILTER] * self.has_grain])
        return ["-vf", filters, *self.encoder_options.split(), *_PCM_OPTIONS]


VIDEO_FORMATS = {
    "h264": VideoFormat("-c:v libx264 -preset veryfast -b:v 20M"),
    "h264-360p": VideoFormat("-c:v libx264 -preset superfast -crf 23", 360, has_grain=False),
    "hevc": VideoFormat("-c:v libx265 -preset ultrafast -pix_fmt yuv420p10le -b:v 20M"),
    "prores": VideoFormat("-c:v prores -profile:v 2 -pix_fmt yuv422p10le"),
    "dnxhr": VideoFormat("-c:v dnxhd -profile:v dnxhr_sq -pix_fmt yuv422p"),
}


@dataclass(frozen=True)
class Programme:
    name: str
    video_path: Path
    dubs: list[tuple[Path, str]]
    lines: list[tuple[float, float, str]]

    @cached_property
    def duration(self) -> float:
        return probe_duration(self.video_path)

    @property
    def dub_options(self) -> list[str]:
        return [f"{path}={language}" for path, language in self.dubs]

    def write_timeline(self, name: str, trim_frames: int = 0, with_dubs: bool = False) -> Path:
        """Write a 24 fps timeline of 15 s clips, each shortened by `trim_frames` at both ends."""

        def make_clips(path: Path, language: str) -> list[otio.schema.Clip]:
            clips = []
            for start_frame in range(0, frame_count := int(24 * self.duration), 24 * _CLIP_SECONDS):
                clips.append(segment := make_clip(path, None, language, self.duration))
                start_and_length = (
                    start_frame + trim_frames,
                    min(24 * _CLIP_SECONDS, frame_count - start_frame) - 2 * trim_frames,
                )
                segment.source_range = otio.opentime.TimeRange(
                    *(otio.opentime.RationalTime(value, 24) for value in start_and_length)
                )
            return clips

        dubs = {f"A{index}": make_clips(*dub) for index, dub in enumerate(self.dubs * with_dubs, 2)}
        root = make_timeline(
            V1=make_clips(self.video_path, "en"), A1=make_clips(self.video_path, "en"), **dubs
        )
        otio.core.serialize_json_to_file(
            root, str(path := WORK_DIRECTORY / f"{self.name}-{name}.otio")
        )
        return path

    def write_script(self) -> Path:
        path = WORK_DIRECTORY / f"{self.name}-script.txt"
        path.write_text("\n".join(text for _, _, text in self.lines), "utf-8")
        return path

    def write_subtitles(self) -> Path:
        subtitles = pysubs2.SSAFile()
        subtitles.extend(
            pysubs2.SSAEvent(int(1000 * start), int(1000 * end), text)
            for start, end, text in self.lines
        )
        subtitles.save(str(path := WORK_DIRECTORY / f"{self.name}-cues.srt"))
        return path


def build_short_programme() -> Programme:
    recording = min(
        load_test_recordings("ted"), key=lambda candidate: abs(probe_duration(candidate.media) - 3)
    )
    duration = probe_duration(recording.media)
    return Programme(
        "short",
        recording.media,
        _extract_dubs("short", 41.9, duration),
        [(0, duration, recording.text)],
    )


def encode_take(path: Path, video_format: str) -> Path:
    encoding = VIDEO_FORMATS[video_format]
    options = encoding.build_options(f"scale=-2:{encoding.height}")
    return run_ffmpeg(f"take-{path.stem}-{video_format}.mov", "-i", path, *options)


def encode_scene(video_format: str, period_minutes: int = 1) -> Path:
    """Return a minute of drama at 16:9, and then black and silence until `period_minutes`."""
    encoding = VIDEO_FORMATS[video_format]
    width = encoding.height * 16 // 9
    filters = f"scale={width}:-2,crop={width}:{encoding.height},tpad=stop=-1"
    arguments = "-i", SCENE_PATH, "-t", 60 * period_minutes, "-af", "apad", "-g", 50
    file_name = f"scene-{period_minutes}-{video_format}.mov"
    return run_ffmpeg(file_name, *arguments, *encoding.build_options(filters))


def build_long_programme(minutes: int, video_format: str, period_minutes: int = 1) -> Programme:
    """Return the scene, encoded once and repeated by stream copy every `period_minutes`."""
    scene_lines = _transcribe_scene()
    lines = [
        (60 * minute + start, 60 * minute + end, text)
        for minute in range(0, minutes, period_minutes)
        for start, end, text in scene_lines
    ]
    dubs = [
        (_concatenate_repeats(path, minutes), language)
        for path, language in _extract_dubs(f"scene-{period_minutes}", 0, 60 * period_minutes)
    ]
    video_path = _concatenate_repeats(encode_scene(video_format, period_minutes), minutes)
    return Programme(video_path.stem, video_path, dubs, lines)


def _concatenate_repeats(path: Path, minutes: int) -> Path:
    arguments = "-stream_loop", -1, "-i", path, "-t", 60 * minutes, "-c", "copy"
    return run_ffmpeg(f"{minutes}-minutes-{path.name}", *arguments)


def _extract_dubs(name: str, start: float, duration: float) -> list[tuple[Path, str]]:
    return [
        (
            run_ffmpeg(
                f"{name}-{language}{delay_ms}.wav",
                *("-ss", start, "-i", SCENE_PATH.with_suffix(f".{language}.m4a"), "-t", duration),
                *("-af", f"adelay={delay_ms}:all=1,apad", *_PCM_OPTIONS),
            ),
            language,
        )
        for language, delay_ms in DUBS
    ]


def _transcribe_scene() -> list[tuple[float, float, str]]:
    """Return the start, end and text of each line. The scene has no reference transcript."""
    if not (path := WORK_DIRECTORY / "scene.json").exists():
        (annotated_clip,) = annotate(
            make_timeline(A1=[make_clip(SCENE_PATH)]), Settings(workers=1)
        ).clips
        path.write_text(
            json.dumps([(line.start, line.end, line.text) for line in annotated_clip.result.lines])
        )
    return json.loads(path.read_text())
