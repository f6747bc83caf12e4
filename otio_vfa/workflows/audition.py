"""Scoring candidate texts against a shot, or a translated cue sheet against a timeline."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import groupby, pairwise
from os import PathLike
from pathlib import Path

from otio_vfa.audition.scoring import Audition, score_candidate_text
from otio_vfa.audition.target_interval import build_cue_target, build_shot_target
from otio_vfa.core.edit_list import EditList, ExtractionRequest, group_intervals_by_clip
from otio_vfa.core.errors import InputError
from otio_vfa.core.interval import Interval
from otio_vfa.core.interval_index import build_visible_video_index, list_visible_ranges
from otio_vfa.core.progress import ProgressCallback, ignore_progress
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.core.timecode import Timebase
from otio_vfa.dialogue.roles import Roles
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.features.store import FeatureStore
from otio_vfa.language.detection import detect_text_language
from otio_vfa.language.pronunciation import require_language_config
from otio_vfa.language.segmentation import Cue
from otio_vfa.timeline.media_clips import build_edit_list
from otio_vfa.transcripts.readers import read_transcript
from otio_vfa.words.transcript_sources import normalize_cue_times
from otio_vfa.workflows.inputs import DEFAULT_SETTINGS, create_unpack_directory, open_input

MAX_INTERVAL_SECONDS = 60
MAX_TEXT_CHARACTERS = 2000


@dataclass(frozen=True)
class Auditions:
    """The scores of the texts, in input order. Times are seconds from the first frame."""

    timebase: Timebase
    wordings: list[Audition]
    cues: list[Cue]  # one for each wording, if they came from a cue sheet


@time_stage("audition")
def audition_wordings(
    picture: str | PathLike[str],
    wordings: Iterable[str],
    settings: Settings = DEFAULT_SETTINGS,
    *,
    progress: ProgressCallback = ignore_progress,
) -> Auditions:
    """Score each of `wordings`, in `settings.language`, as all the speech in the shot `picture`.

    No audio is read. Raises `OtioVfaError` if the shot is too long or has no visible speech.
    """
    wordings = [wordings] if isinstance(wordings, str) else list(wordings)
    language = _resolve_language(wordings, settings)
    with _open_edit_list(Path(picture), settings) as edit_list:
        full_range = Interval(Fraction(0), max(clip.span.end for clip in edit_list.video_clips))
        if full_range.duration > MAX_INTERVAL_SECONDS:
            raise InputError(
                f"{picture} is longer than {MAX_INTERVAL_SECONDS} s. Give the shot of one line, "
                "or a cue sheet with times in place of the wordings."
            )
        with closing(FeatureExtractor(settings, progress)) as extractor:
            interval = build_shot_target(
                _extract_features(edit_list, edit_list.video_clips, extractor), full_range
            )
    if interval is None:
        raise InputError(
            f"Nobody is seen to speak in {picture}: the mouth is still, hidden, turned away or too "
            "small. For a line off screen, give a cue sheet with its in and out."
        )
    return Auditions(
        edit_list.timebase,
        [score_candidate_text(text, language, interval) for text in wordings],
        [],
    )


@time_stage("audition")
def audition_cues(
    timeline: str | PathLike[str],
    cue_sheet: str | PathLike[str],
    settings: Settings = DEFAULT_SETTINGS,
    *,
    progress: ProgressCallback = ignore_progress,
) -> Auditions:
    """Score each cue of `cue_sheet`, in `settings.language`, against its interval of `timeline`.

    `timeline` may be a media file. Raises `OtioVfaError` if a cue has no time or a video clip
    cannot be read.
    """
    with _open_edit_list(Path(timeline), settings) as edit_list:
        return _score_cues(edit_list, Path(cue_sheet), settings, progress)


def _score_cues(
    edit_list: EditList, cue_sheet: Path, settings: Settings, progress: ProgressCallback
) -> Auditions:
    cues, visible_clips = _read_cues(cue_sheet, edit_list), build_visible_video_index(edit_list)
    language = _resolve_language([cue.text for cue in cues], settings)
    spans = [Interval.from_seconds(cue.start or 0, cue.end or 0) for cue in cues]
    video_ranges = list_visible_ranges(edit_list, spans)
    dialogue_tracks = Roles.from_settings(edit_list, settings).dialogue
    audio_clips = [clip for clip in edit_list.audio_clips if clip.track_path in dialogue_tracks]
    results = []
    with closing(FeatureExtractor(settings, progress)) as extractor:
        features = _extract_features(edit_list, [*audio_clips, *video_ranges], extractor)
        for cue, span in zip(cues, spans, strict=True):
            if not 0 < span.duration <= MAX_INTERVAL_SECONDS:
                reason = (
                    f"Its out must come after its in, and within {MAX_INTERVAL_SECONDS} s of it."
                )
                results.append(Audition(cue.text, None, reason))
            elif not visible_clips.clip_entries(span):
                results.append(Audition(cue.text, None, "There is no picture at this time."))
            else:
                interval = build_cue_target(features, span, dialogue_tracks)
                results.append(score_candidate_text(cue.text, language, interval))
            progress("Trying the lines", len(results), len(cues))
    return Auditions(edit_list.timebase, results, cues)


def _resolve_language(texts: list[str], settings: Settings) -> str:
    """Validate `texts`, and return their language."""
    if not texts:
        raise InputError("There is no wording to try. Write one on each line.")
    if long_text := next((text for text in texts if len(text) > MAX_TEXT_CHARACTERS), None):
        raise InputError(
            f"'{long_text[:30]}…' has more than {MAX_TEXT_CHARACTERS} characters. Divide it."
        )
    language = settings.language or detect_text_language(" ".join(texts))
    require_language_config(language)
    return language


@contextmanager
def _open_edit_list(source: Path, settings: Settings) -> Iterator[EditList]:
    with create_unpack_directory(source) as unpack_directory:
        opened = open_input(source, settings, unpack_directory=unpack_directory)
        if (timeline_count := len(opened.flat_timelines)) != 1:
            raise InputError(f"{source} holds {timeline_count} timelines. Give a file with one.")
        edit_list = build_edit_list(opened.flat_timelines[0], opened.linker, settings)[0]
        if not edit_list.video_clips:
            raise InputError(
                f"{source} has no picture that can be read. If it is offline, use --search."
            )
        yield edit_list


def _extract_features(
    edit_list: EditList, requests: Sequence[ExtractionRequest], extractor: FeatureExtractor
) -> FeatureStore:
    """Raise the error of an unreadable video clip, which must not be scored as off-screen speech."""
    features, clips = extractor.extract(edit_list, requests), group_intervals_by_clip(requests)
    errors = (features.get_error(clip) for clip in clips if clip.is_video)
    if error := next(filter(None, errors), None):
        raise error
    return features


def _read_cues(sheet: Path, edit_list: EditList) -> list[Cue]:
    """Return the cues of `sheet` in timeline time. A cue with no end lasts until the next."""
    transcript = read_transcript(sheet, edit_list.timebase)
    if untimed_cue := next((cue for cue in transcript.cues if cue.start is None), None):
        raise InputError(
            f"{sheet}: '{untimed_cue.text[:40]}' has no time. Give each cue an In, or to try wordings "
            "against one shot, put them in a .txt file."
        )
    full_range = Interval(Fraction(0), max(clip.span.end for clip in edit_list.video_clips))
    shifted_cues = normalize_cue_times(transcript, full_range, edit_list.timebase)
    cues = [
        replace(
            cue,
            end=original_cue.end
            and original_cue.end - (original_cue.start or 0) + (cue.start or 0),
        )
        for cue, original_cue in zip(shifted_cues, transcript.cues, strict=True)
    ]
    cues = [*_merge_simultaneous_cues(cues), Cue("", float(full_range.end))]
    return [replace(cue, end=cue.end or next_cue.start) for cue, next_cue in pairwise(cues)]


def _merge_simultaneous_cues(cues: list[Cue]) -> Iterator[Cue]:
    """Merge cues with the same times: a subtitle that two speakers share is read as two cues."""
    for _, group in groupby(cues, lambda cue: (cue.start, cue.end)):
        simultaneous_cues = list(group)
        yield replace(simultaneous_cues[0], text=" ".join(cue.text for cue in simultaneous_cues))
