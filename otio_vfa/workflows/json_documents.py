"""The JSON form of every public result, which `--json` and `to_json` share."""

import json
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from otio_vfa.core.errors import OtioVfaError
from otio_vfa.core.result_serialization import serialize_result
from otio_vfa.core.schema import JsonKey, ResultKey
from otio_vfa.core.serialization import serialize, to_json_value
from otio_vfa.core.sync_results import TrackSync

if TYPE_CHECKING:
    from otio_vfa.audition.scoring import Audition
    from otio_vfa.formats.output_files import OutputFile
    from otio_vfa.repair.fit.take import FittedLine
    from otio_vfa.repair.match.results import Match, Placement
    from otio_vfa.repair.slip.report import Slip
    from otio_vfa.review.rounds.report import RoundLine, RoundReport
    from otio_vfa.timeline.hits import Hit
    from otio_vfa.workflows.annotated import Annotated
    from otio_vfa.workflows.audition import Auditions
    from otio_vfa.workflows.check import Checked, CheckedTimeline
    from otio_vfa.workflows.clip_storage import ClipReport
    from otio_vfa.workflows.fit_to_video import Fitted
    from otio_vfa.workflows.match_recordings import Matched
    from otio_vfa.workflows.ranking import RankedVersion, Ranking

type Document = dict[str, Any]


def to_json(result: object) -> str:
    """Return the text that `--json` writes for `result`, in ASCII.

    `result` is what a public function returned, a part of that, or a list of those.
    Raises `TypeError` for any other value.
    """
    return json.dumps(_serialize(result), indent=1)


def _serialize(result: object) -> Any:
    match result:
        case list() | tuple():
            return list(map(_serialize, result))
        case Mapping():
            return [{JsonKey.INPUT: str(path)} | _serialize(item) for path, item in result.items()]
        case OtioVfaError():
            return {JsonKey.ERROR: str(result)}
        case Path():
            return str(result)
    if not (is_dataclass(result) and type(result).__module__.startswith("otio_vfa.")):
        raise TypeError(f"A {type(result).__name__} is not a result of otio-vfa.")
    # Records without a serializer, such as words and findings, declare their keys.
    return _SERIALIZERS.get(type(result).__name__, to_json_value)(result)


def _serialize_file(file: "OutputFile") -> str:
    return str(file.path)


def _serialize_annotated(annotated: "Annotated") -> Document:
    return {
        **({JsonKey.INPUT: str(annotated.source)} if annotated.source else {}),
        JsonKey.OUTPUT_FILES: _serialize(annotated.written),
        JsonKey.CLIPS: _serialize(annotated.clips),
        JsonKey.SLIPS: _serialize(annotated.slips),
        JsonKey.ROUNDS: _serialize(annotated.rounds),
        **_serialize_verdict(annotated.checked),
    }


def _serialize_clip(clip: "ClipReport") -> Document:
    result = clip.result
    return {
        JsonKey.NAME: clip.name,
        ResultKey.TRACK: clip.track,
        JsonKey.TIMECODE: clip.timecode,
        ResultKey.STATUS: result.status,
        ResultKey.REASON: result.reason,
        ResultKey.REASON_CODE: result.reason_code,
        ResultKey.WORDS: len(result.words),
        ResultKey.LIP_MODEL: serialize(result.lip_model),
        ResultKey.SYNC: [
            {
                ResultKey.TRACK: track.track,
                ResultKey.SCORE: track.score,
                ResultKey.AUDIO_OFFSET_MS: track.sound_late_ms,
            }
            for track in result.sync
        ],
    }


def _serialize_slip(slip: "Slip") -> Document:
    return {
        JsonKey.CLIP: slip.clip,
        ResultKey.TRACK: slip.track,
        JsonKey.TIMECODE: slip.timecode,
        JsonKey.END_TIMECODE: slip.end_timecode,
        JsonKey.FRAMES: slip.frames,
        JsonKey.SPEED: slip.speed,
        JsonKey.SKIP_REASON: slip.refusal,
        ResultKey.TRACK_ID: slip.track_id,
        ResultKey.NOTES: slip.notes,
        JsonKey.CUT_OFF_SECONDS: slip.cut_off_seconds,
    }


def _serialize_round(report: "RoundReport") -> Document:
    return {
        JsonKey.TIMELINE: report.timeline,
        **{status: _serialize(lines) for status, lines in report.lines.items()},
        JsonKey.DROPPED: _serialize(report.dropped),
    }


def _serialize_round_line(line: "RoundLine") -> Document:
    return {
        ResultKey.CUE_NUMBER: line.cue.number or None,
        ResultKey.CUE_ID: line.cue.cue_id,
        JsonKey.TIMECODE: line.timecode,
        ResultKey.TRACK: line.track,
        ResultKey.TEXT: line.entry.text,
        ResultKey.SCORE: line.entry.score,
        ResultKey.ACTION: line.decision.action,
        ResultKey.NOTE: line.decision.note,
    }


def _serialize_checked(checked: "Checked") -> Document:
    return {
        ResultKey.LIP_MODEL: to_json_value(checked.lip_model),
        **_serialize_verdict(checked),
        **({JsonKey.ERROR: checked.error} if checked.could_not_run else {}),
    }


def _serialize_verdict(checked: "Checked") -> Document:
    timelines = _serialize(checked.timelines)
    sample = [interval for timeline in timelines for interval in timeline[JsonKey.SAMPLE] or ()]
    return {
        ResultKey.VERDICT: checked.verdict,
        ResultKey.REASON: checked.reason,
        JsonKey.SAMPLE: sample or None,
        JsonKey.TRACKS: [track for timeline in timelines for track in timeline[JsonKey.TRACKS]],
    }


def _serialize_checked_timeline(timeline: "CheckedTimeline") -> Document:
    name: Document = {JsonKey.TIMELINE: timeline.name}
    sample = [
        {**name, ResultKey.START: round(start, 2), ResultKey.END: round(end, 2)}
        for start, end in (timeline.sample.intervals if timeline.sample else ())
    ]
    tracks = sorted(timeline.tracks, key=lambda track: not track.is_original)
    return {
        **name,
        JsonKey.SAMPLE: sample or None,
        JsonKey.TRACKS: [name | _serialize(track) for track in tracks],
    }


def _serialize_track(track: TrackSync) -> Document:
    return {JsonKey.JUDGED_SECONDS: round(track.judged_seconds, 2), **to_json_value(track)}


def _serialize_ranking(ranking: "Ranking") -> list[Document]:
    warning = {JsonKey.RANK_WARNING: ranking.warning}
    return [_serialize(version) | warning for version in ranking.versions]


def _serialize_version(version: "RankedVersion") -> Document:
    return {
        JsonKey.INPUT: str(version.source),
        **_serialize(version.checked),
        ResultKey.RANK: version.rank,
        ResultKey.SCORE: version.score,
        ResultKey.AGREEMENT: None if version.agreement is None else round(version.agreement, 4),
    }


def _serialize_matched(matched: "Matched") -> list[Document]:
    return _serialize(matched.matches)


def _serialize_match(match: "Match") -> Document:
    unsynced = dict.fromkeys([JsonKey.AUDIO, ResultKey.START, JsonKey.SPEED])
    best, *others = _serialize(match.sounds) or [unsynced]
    return {
        JsonKey.VIDEO: str(match.picture),
        **best,
        JsonKey.METHOD: match.method,
        JsonKey.OTHER_AUDIO: others,
        ResultKey.REASON: match.reason,
        JsonKey.CANDIDATES: _serialize(match.candidates),
        JsonKey.TAKE: match.take,
        JsonKey.TIMELINE_START: match.timeline_start,
        JsonKey.SHOTS: match.shots,
    }


def _serialize_placement(placement: "Placement") -> Document:
    return {
        JsonKey.AUDIO: str(placement.sound),
        ResultKey.START: placement.start,
        JsonKey.SPEED: placement.speed,
    }


def _serialize_fitted(fitted: "Fitted") -> Document:
    return {
        JsonKey.TAKE: fitted.take,
        JsonKey.FILE: fitted.path and str(fitted.path),
        JsonKey.TARGET: fitted.followed,
        JsonKey.BY_PHRASES: fitted.by_phrases,
        ResultKey.REASON: fitted.reason,
        ResultKey.LINES: _serialize(fitted.lines),
    }


def _serialize_fitted_line(line: "FittedLine") -> Document:
    return to_json_value(
        {
            JsonKey.TAKE_START: line.take_start,
            ResultKey.START: round(max(line.start, 0.0), 4),
            ResultKey.END: round(max(line.end, 0.0), 4),
            JsonKey.STRETCH: line.stretch,
            **({JsonKey.PROBLEM: line.problem} if line.problem else {}),
        }
    )


def _serialize_auditions(auditions: "Auditions") -> list[Document]:
    entries = _serialize(auditions.wordings)
    for entry, cue in zip(entries, auditions.cues, strict=False):
        entry |= to_json_value(
            {
                ResultKey.TEXT: cue.text,
                ResultKey.START: cue.start,
                ResultKey.END: cue.end,
                ResultKey.SPEAKER: cue.speaker,
                JsonKey.CUE_NUMBER: cue.number,
            }
        )
    return entries


def _serialize_audition(audition: "Audition") -> Document:
    return to_json_value(serialize(audition) | {JsonKey.NEEDS_ADAPTING: audition.needs_adapting})


def _serialize_hit(hit: "Hit") -> Document:
    return {
        JsonKey.INPUT: str(hit.source),
        JsonKey.TIMELINE: hit.flat.name,
        ResultKey.START: round(hit.start, 3),
        ResultKey.END: round(hit.end, 3),
        JsonKey.TIMELINE_IN: hit.format_time(hit.start),
        JsonKey.TIMELINE_OUT: hit.format_time(hit.end),
        JsonKey.CLIP: hit.clip,
        JsonKey.SOURCE_IN: hit.source_in,
        JsonKey.SOURCE_OUT: hit.source_out,
        ResultKey.SPEAKER: hit.speaker,
        ResultKey.TEXT: hit.text,
        JsonKey.LINE: hit.line,
        JsonKey.SIMILARITY: hit.similarity,
    }


# By name, and not by `functools.singledispatch`, so that `find` need not import every workflow.
_SERIALIZERS: dict[str, Callable[[Any], Any]] = {
    "Annotated": _serialize_annotated,
    "Audition": _serialize_audition,
    "Auditions": _serialize_auditions,
    "Checked": _serialize_checked,
    "CheckedTimeline": _serialize_checked_timeline,
    "ClipReport": _serialize_clip,
    "ClipResult": serialize_result,
    "Fitted": _serialize_fitted,
    "FittedLine": _serialize_fitted_line,
    "Hit": _serialize_hit,
    "Match": _serialize_match,
    "Matched": _serialize_matched,
    "OutputFile": _serialize_file,
    "Placement": _serialize_placement,
    "RankedVersion": _serialize_version,
    "Ranking": _serialize_ranking,
    "RoundLine": _serialize_round_line,
    "RoundReport": _serialize_round,
    "Slip": _serialize_slip,
    "TrackSync": _serialize_track,
}
