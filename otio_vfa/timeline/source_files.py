"""Reading camera and recorder files."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

from otio_vfa.core.atomic import require_writable
from otio_vfa.core.edit_list import EditList, MediaClip, TimeMap
from otio_vfa.core.errors import InputError, MediaError, OutputError
from otio_vfa.core.interval import Interval
from otio_vfa.core.media_ranges import AudioRange, MediaRange, VideoRange
from otio_vfa.core.rates import snap_frame_rate
from otio_vfa.core.timecode import Timebase
from otio_vfa.media.container import probe_media
from otio_vfa.media.recorder_metadata import read_recorder_metadata
from otio_vfa.repair.match.source_file import SourceFile
from otio_vfa.timeline.linker import MEDIA_SUFFIXES, get_timecode_start
from otio_vfa.timeline.options import MEDIA_OPTIONS

_TIMELINE_FORMAT_BY_SUFFIX = {".otio": "otio", ".xml": "premiere-xml"}


def collect_media_paths(paths: Iterable[Path]) -> list[Path]:
    """Return each distinct file of `paths`, expanding directories to their non-hidden media.

    Raises `InputError` if a path does not exist.
    """
    files_by_real_path: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        descendants = (
            descendant
            for descendant in sorted(path.rglob("*"))
            if descendant.suffix.lower() in MEDIA_SUFFIXES and descendant.is_file()
            if not any(part.startswith(".") for part in descendant.relative_to(path).parts)
        )
        for file in descendants if path.is_dir() else [path]:
            files_by_real_path.setdefault(file.resolve(), file)
    return list(files_by_real_path.values())


def read_source_file(path: Path, timecode_rate: Fraction | None = None) -> SourceFile:
    """Return the file `path` as an edit list with its video on V1 and its audio on A1.

    `timecode_rate` is the frame rate of its timecode if it has no video, as in Avid's OP-Atom.
    Raises `MediaError` if it is a still image, empty or undecodable.
    """
    info = probe_media(path)
    if not info.duration or info.duration < MEDIA_OPTIONS.min_duration_seconds:
        raise MediaError(f"{path} is a still picture, or is empty.")
    full_range = path.resolve(), info.origin, Fraction(0), info.duration
    time_map = TimeMap(Interval(Fraction(0), info.duration), Fraction(0), Fraction(1))

    def make_clip(index: int, track: str, source: MediaRange) -> MediaClip:
        return MediaClip(index, path.name, track, (1,), time_map, source, True, True, None, None)

    video_clips = [make_clip(0, "V1", VideoRange(*full_range))] if info.frame_rate else []
    audio_clips = (
        [make_clip(1, "A1", AudioRange(*full_range, allows_any_stream=True))]
        if info.channel_counts
        else []
    )
    rate = snap_frame_rate(float(info.frame_rate or timecode_rate or 25))
    timebase = Timebase(rate, drop_frame=info.is_drop_frame)
    return SourceFile(
        path,
        EditList(timebase, video_clips, audio_clips, []),
        time_map.span,
        get_timecode_start(info, timecode_rate),
        info.channel_counts,
        read_recorder_metadata(path),
        timebase.day_frame_count / timebase.rate,
    )


def plan_timeline_output(target: Path) -> dict[Path, str]:
    """Return `target` and its format name, for a result that needs a complete timeline format.

    Raises `OutputError` if `target` has another suffix or is not writable.
    """
    if (format_name := _TIMELINE_FORMAT_BY_SUFFIX.get(target.suffix.lower())) is None:
        raise OutputError(f"{target.name} cannot hold a timeline. End its name with .otio or .xml.")
    require_writable(target)
    return {target: format_name}
