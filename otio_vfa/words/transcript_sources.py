"""Transcripts and their clips: from clip metadata, `--transcript`, or a sidecar file."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Literal

from otio_vfa.alignment.script_index import ScriptIndex
from otio_vfa.core.edit_list import EditList, MediaClip, TrackPath
from otio_vfa.core.errors import InputError, NoEvidenceError, OtioVfaError
from otio_vfa.core.interval import Interval
from otio_vfa.core.media_ranges import get_recording
from otio_vfa.core.settings import parse_transcript_option
from otio_vfa.core.timecode import Timebase
from otio_vfa.dialogue.roles import Roles
from otio_vfa.language.detection import detect_text_language
from otio_vfa.language.phones import MAX_PHONES_PER_SECOND
from otio_vfa.language.pronunciation import get_base_language
from otio_vfa.language.segmentation import Cue, Line, build_pronounced_lines
from otio_vfa.transcripts import plain_text
from otio_vfa.transcripts.readers import Transcript, find_sidecar_transcript, read_transcript
from otio_vfa.words.clip_runs import ClipRun, merge_into_runs

MAX_TRANSCRIPT_CHARACTERS = 2_000_000  # a feature film has about 100,000

type IndexedLine = tuple[int, Line]  # with the index of its first word in the transcript

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class TranscriptSource:
    """A transcript and the clips that it applies to. Word indices count from its first word.

    Cue times are in source time for the scope "take", and in timeline time for "timeline".
    """

    lines: list[Line]
    language: str
    # The text covers the ranges that its clips use, their whole file, or the whole timeline.
    scope: Literal["clips", "take", "timeline"]
    clips: tuple[MediaClip, ...]
    is_excerpt: bool  # its clips may play only parts of it
    is_transcribed: bool = False
    # Its phones may be too approximate for the audio to confirm, so a poor match rejects no line.
    is_trusted: bool = False

    @cached_property
    def index(self) -> ScriptIndex:
        return ScriptIndex(self.lines)

    @property
    def video_clips(self) -> list[MediaClip]:
        return [clip for clip in self.clips if clip.is_video]

    @property
    def audio_clips(self) -> list[MediaClip]:
        return [clip for clip in self.clips if not clip.is_video]

    def get_line_index(self, word_index: int) -> int:
        return self.index.word_positions[word_index][0]

    def get_line(self, word_index: int) -> Line:
        return self.lines[self.get_line_index(word_index)]

    def slice_lines(self, word_indices: range) -> Iterator[IndexedLine]:
        """Yield the lines that contain `word_indices`, reduced to those words."""
        for line_index, group in groupby(word_indices, key=self.get_line_index):
            indices = list(group)
            words = tuple(self.index.words[indices[0] : indices[-1] + 1])
            yield indices[0], replace(self.lines[line_index], words=words)


def load_transcript_sources(
    edit_list: EditList, transcript_options: Sequence[str], roles: Roles
) -> tuple[list[TranscriptSource], dict[int, OtioVfaError]]:
    """Return the transcripts of `edit_list`, and by clip index the errors of the unusable ones.

    Raises:
        InputError: One of `transcript_options`, the values of `--transcript`, is invalid. Unlike
            one clip's transcript, that affects the whole run.
    """
    timebase = edit_list.timebase
    timeline_transcripts, paths_by_name = _read_transcript_options(transcript_options, timebase)
    clips = [*edit_list.video_clips, *edit_list.audio_clips]
    track_transcripts: list[tuple[Transcript, tuple[TrackPath, ...]]] = []
    clip_names = {name for clip in clips for name in _get_clip_names(clip)}
    for name in sorted(paths_by_name.keys() - clip_names):
        if track_paths := roles.find_tracks(name):
            track_transcripts.append((read_transcript(paths_by_name[name], timebase), track_paths))
        else:
            log.warning("--transcript names '%s', but no clip or audio track has that name.", name)
    track_transcripts += [(text, _select_tracks(text, roles)) for text in timeline_transcripts]
    covered_tracks = {path for _, track_paths in track_transcripts for path in track_paths}
    clips_by_text: dict[tuple[Path | str, Path, str | None], list[MediaClip]] = defaultdict(list)
    for clip in clips:
        paths = (paths_by_name[name] for name in _get_clip_names(clip) if name in paths_by_name)
        text = next(paths, clip.transcript)
        is_covered = timeline_transcripts or (
            not clip.is_video and clip.track_path in covered_tracks
        )
        if text := text or (None if is_covered else find_sidecar_transcript(clip.source.path)):
            clips_by_text[text, clip.source.path, clip.language].append(clip)
    sources, errors = [], dict[int, OtioVfaError]()
    for (text, _, _), text_clips in clips_by_text.items():
        for group in [text_clips] if isinstance(text, Path) else _group_split_clips(text_clips):
            try:
                sources.append(_build_clip_source(text, group, timebase))
            except OtioVfaError as error:
                errors |= {clip.index: error for clip in group}
    for transcript, track_paths in track_transcripts:
        sources.append(_build_timeline_source(edit_list, transcript, track_paths, roles))
    return [source for source in sources if source.lines], errors


def _group_split_clips(clips: list[MediaClip]) -> list[list[MediaClip]]:
    """Group `clips`, which have equal transcripts, so that the parts of a split clip are together.

    Splitting a clip copies its metadata to both halves, whereas a repeat speaks the text again.
    """
    groups: list[list[MediaClip]] = []
    latest_groups: dict[object, list[MediaClip]] = {}
    for clip in sorted(clips, key=lambda clip: clip.span.start):
        group = latest_groups.get(key := (clip.track_path, get_recording(clip.source)), [])
        source_range = ClipRun(clip, clip.time_map).source_range
        if not group or any(
            source_range.overlaps(ClipRun(part, part.time_map).source_range) for part in group
        ):
            groups.append(group := [])
        group.append(clip)
        latest_groups[key] = group
    return groups


def _select_tracks(transcript: Transcript, roles: Roles) -> tuple[TrackPath, ...]:
    """Return the audio tracks that a timeline's `transcript` applies to, or () for all of them.

    It applies to the dubs in its language. Otherwise it is the original's, and excludes the dubs
    in other languages.
    """
    original_language = get_base_language(roles.language or "")
    dub_languages = {
        track_path: get_base_language(tag)
        for track_path, tag in roles.dubs.items()
        if tag and get_base_language(tag) != original_language
    }
    if not dub_languages:
        return ()
    language = detect_text_language(" ".join(cue.text for cue in transcript.cues))
    if matching_dubs := [path for path in dub_languages if dub_languages[path] == language]:
        return tuple(matching_dubs if original_language else [*roles.dialogue, *matching_dubs])
    return tuple(track_path for track_path in roles.names if track_path not in dub_languages)


def _get_clip_names(clip: MediaClip) -> tuple[str, ...]:
    return clip.name, clip.source.path.name, clip.source.path.stem


def _read_transcript_options(
    options: Sequence[str], timebase: Timebase
) -> tuple[list[Transcript], dict[str, Path]]:
    """Return the transcripts of the whole timeline, and the paths of the NAME=FILE options."""
    timeline_transcripts, paths_by_name = [], {}
    for name, path in map(parse_transcript_option, map(str, options)):
        if not (transcript := read_transcript(path, timebase)).cues:
            raise InputError(f"{path} has no text in it.")
        if name:
            paths_by_name[name] = path
        else:
            timeline_transcripts.append(transcript)
    return timeline_transcripts, paths_by_name


def _build_clip_source(
    text: Path | str, clips: list[MediaClip], timebase: Timebase
) -> TranscriptSource:
    first_clip, runs = clips[0], merge_into_runs(clips)
    if isinstance(text, str):
        max_duration = runs[0].source_range.duration if len(runs) == 1 else None
        lines, language = _build_lines(
            plain_text.parse_cues(text), first_clip.language, max_duration
        )
        return TranscriptSource(lines, language, "clips", tuple(clips), len(runs) > 1)
    duration = max(
        first_clip.media_duration or Fraction(0), *(run.source_range.end for run in runs)
    )
    transcript = read_transcript(text, timebase)
    cues = normalize_cue_times(
        transcript, Interval(Fraction(0), duration), replace(timebase, start=0)
    )
    is_excerpt = not all(run.uses_full_media for run in runs)
    return TranscriptSource(
        *_build_lines(cues, first_clip.language), "take", tuple(clips), is_excerpt
    )


def _build_timeline_source(
    edit_list: EditList, transcript: Transcript, track_paths: tuple[TrackPath, ...], roles: Roles
) -> TranscriptSource:
    audio_clips = [
        clip for clip in edit_list.audio_clips if not track_paths or clip.track_path in track_paths
    ]
    speech_clips = audio_clips
    if is_original := not track_paths or bool(set(track_paths) & set(roles.dialogue)):
        dialogue_clips = (clip for clip in audio_clips if clip.track_path in roles.dialogue)
        speech_clips = [*edit_list.video_clips, *dialogue_clips]
    clips = (*(edit_list.video_clips if is_original else ()), *audio_clips)
    span = Interval(Fraction(0), max((clip.span.end for clip in clips), default=Fraction(0)))
    cues = normalize_cue_times(transcript, span, edit_list.timebase)
    language = next((clip.language for clip in speech_clips if clip.language), None)
    is_excerpt = not all(run.uses_full_media for run in merge_into_runs(clips))
    is_excerpt |= sum(len(cue.text) for cue in cues) > MAX_PHONES_PER_SECOND * span.duration
    try:
        return TranscriptSource(*_build_lines(cues, language), "timeline", clips, is_excerpt)
    except NoEvidenceError as error:
        raise InputError(f"--transcript: {error}") from error


def _build_lines(
    cues: list[Cue], language: str | None, max_duration: Fraction | None = None
) -> tuple[list[Line], str]:
    """Return the lines of `cues` and their language. They must fit in `max_duration` seconds."""
    text = " ".join(cue.text for cue in cues)
    if len(text) > MAX_TRANSCRIPT_CHARACTERS:
        raise InputError(
            f"The transcript has more than {MAX_TRANSCRIPT_CHARACTERS:,} characters. "
            "Split it into smaller files."
        )
    language = language or detect_text_language(text)
    lines = build_pronounced_lines(cues, language)
    phone_count = sum(len(word.phones) for line in lines for word in line.words)
    if max_duration is not None and phone_count > MAX_PHONES_PER_SECOND * max_duration:
        raise NoEvidenceError(
            f"There is more text than the shot can hold: {len(text.split())} words in "
            f"{float(max_duration):.1f} s. Shorten the transcript to what this clip uses, or put "
            "the whole take's text in a .txt file beside the media."
        )
    return lines, language


def normalize_cue_times(
    transcript: Transcript, span: Interval[Fraction], timebase: Timebase
) -> list[Cue]:
    """Return the cues of `transcript`, with their starts shifted into `span` and no end times.

    A file may count from the start of `timebase`, from zero or from a whole hour. The origin that
    puts the most cues in `span` is used.
    """
    if not (times := [cue.start for cue in transcript.cues if cue.start is not None]):
        return transcript.cues
    hour = 3600 * (round(timebase.rate) / timebase.rate if transcript.has_timecodes else 1)
    label_rate = (
        timebase.rate if transcript.has_timecodes or timebase.drop_frame else round(timebase.rate)
    )
    day = float(timebase.day_frame_count / label_rate)

    def shift_time(time: float, origin: float) -> float:
        # A time that is long before the origin has passed midnight.
        return time - origin + day * (origin - time > day / 2)

    origin = max(
        map(float, (timebase.start / label_rate, 0, min(times) // hour * hour)),
        key=lambda origin: sum(span.start <= shift_time(time, origin) < span.end for time in times),
    )
    return [
        replace(cue, start=None if cue.start is None else shift_time(cue.start, origin), end=None)
        for cue in transcript.cues
    ]
