"""Sync scores, offsets and findings."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from msgspec import Meta

from otio_vfa.core.decisions import Decision, StoredStatus
from otio_vfa.core.reasons import ReasonCode, get_reason_code
from otio_vfa.core.schema import ResultKey, Storage
from otio_vfa.core.timings import BoundedFloat, Seconds, TimedPhone, TimedWord

if TYPE_CHECKING:
    import numpy as np

GOOD_SCORE, POOR_SCORE = 50, 25
MIN_RETAKE_ERROR_MS = 500  # a dub's line that starts this early or late is a suggested retake
_RETAKE_KINDS = ("late", "early", "missing", "closed_mouth", "off_script", "wrong_language")
MIN_OFFSET_CONFIDENCE = 0.9  # the minimum confidence of an offset that is reported or repaired
MIN_VERDICT_PROBABILITY = 0.9  # the posterior that `pass` and `fail` each need
TIMING_KINDS = ("offset", "step", "drift")  # of the findings that a slip repairs
FAULT_ID_PREFIX = "fault-"  # of a line or cue that stands for a fault, so that it can be decided
SAMPLE_NOTE_KIND = "sample"  # the kind of the note on a track whose video was only sampled

Verdict = Literal["pass", "fail", "unchecked"]
SpeakerVisibility = Literal["on screen", "off screen", "not visible"]
Signature = Annotated[str, Meta(pattern=r"^(?:[A-Za-z0-9+/]{12})+$")]  # see sync/signatures.py


@dataclass(frozen=True)
class Finding:
    """A problem within an interval."""

    kind: Annotated[str, ResultKey.KIND]
    start: Annotated[Seconds, ResultKey.START]
    end: Annotated[Seconds, ResultKey.END]
    text: Annotated[str, ResultKey.TEXT]
    # the offset, for an early or late finding
    late_ms: Annotated[int | None, ResultKey.OFFSET_MS] = None

    @property
    def needs_retake(self) -> bool:
        """True if a line with this finding is a suggested retake, whatever its score."""
        if self.kind in ("starts_late", "starts_early"):
            return abs(self.late_ms or 0) >= MIN_RETAKE_ERROR_MS
        return self.kind in _RETAKE_KINDS


@dataclass(frozen=True)
class Offset:
    """The audio offset over an interval, positive where the audio is late."""

    start: Annotated[Seconds, ResultKey.START]
    end: Annotated[Seconds, ResultKey.END]
    late_ms: Annotated[BoundedFloat, ResultKey.OFFSET_MS]  # at its start
    confidence: Annotated[BoundedFloat, ResultKey.CONFIDENCE]
    drift_ms_per_minute: Annotated[BoundedFloat, ResultKey.DRIFT_MS_PER_MINUTE] = 0
    # it begins in the middle of a recording
    is_step: Annotated[bool, ResultKey.IS_DISCONTINUITY] = False

    @property
    def is_confident(self) -> bool:
        return self.confidence >= MIN_OFFSET_CONFIDENCE

    @property
    def is_likely(self) -> bool:
        """Whether audio is compared with video at this offset, instead of as it is placed."""
        return self.confidence >= 0.5

    def get_offset_at(self, time: float) -> float:
        """Return the offset in seconds at `time`."""
        return (self.late_ms + self.drift_ms_per_minute * (time - self.start) / 60) / 1000

    def get_offset_at_video_time[Time: (float, "np.ndarray")](self, video_time: Time) -> Time:
        """Return the offset in seconds of the audio that belongs to the video at `video_time`."""
        drift = self.drift_ms_per_minute / 60_000
        return (self.get_offset_at(0) + drift * video_time) / (1 - drift)

    def get_video_time_of_step(self, following: "Offset") -> float:
        """Return the video time midway between this offset's end and the start of `following`."""
        time = following.start
        return time - (self.get_offset_at(time) + following.get_offset_at(time)) / 2

    def clip_to(self, start: float, end: float) -> "Offset":
        """Return this offset restricted to the interval from `start` to `end`."""
        start, end = max(start, self.start), min(end, self.end)
        return replace(self, start=start, end=end, late_ms=1000 * self.get_offset_at(start))


@dataclass(frozen=True)
class SyncLine:
    """A phrase, or the part of one that lies in one shot."""

    text: Annotated[str, ResultKey.TEXT]  # empty where there are no words
    start: Annotated[Seconds, ResultKey.START]
    end: Annotated[Seconds, ResultKey.END]
    score: Annotated[int | None, ResultKey.SCORE, Storage.ALWAYS]
    reason: Annotated[str | None, ResultKey.REASON] = None  # why there is no score
    findings: Annotated[tuple[Finding, ...], ResultKey.FINDINGS, Storage.ALWAYS] = ()
    view: Annotated[SpeakerVisibility | None, ResultKey.VISIBILITY] = None
    # the speaker's, in pixels from the left and the top
    mouth: Annotated[tuple[int, int] | None, ResultKey.MOUTH] = None
    # mean log-likelihood ratio of the audio given the lips
    agreement: Annotated[float | None, ResultKey.AGREEMENT] = None
    figures: Annotated[dict[str, float], ResultKey.METRICS] = field(
        default_factory=dict
    )  # by the name of each measure
    distances: Annotated[
        tuple[float, ...], ResultKey.DISTANCES
    ] = ()  # PhoVis distance of each phone
    # the definition of `distances`; None where there are none, or they are of version 1
    distance_version: Annotated[int | None, ResultKey.DISTANCE_VERSION] = None
    # the distances of version 1, which only a ratings model that was fitted on them reads
    legacy_distances: Annotated[tuple[float, ...], Storage.NEVER] = field(default=(), compare=False)
    # its 1-based rank among its dubs or takes, and their count
    rank: Annotated[tuple[int, int] | None, ResultKey.RANK] = None
    speaker: Annotated[str | None, ResultKey.SPEAKER] = None
    rating: Annotated[str | None, ResultKey.RATING] = None  # by a studio's own model
    # a dub's; the original's are in the clip's own lines
    words: Annotated[tuple[TimedWord, ...], ResultKey.WORDS] = ()
    # a dub's start and end, against the original's
    edges_late_ms: Annotated[tuple[int, int] | None, ResultKey.BOUNDARY_OFFSETS_MS] = None
    decision: Annotated[Decision | None, ResultKey.DECISION] = None
    line_id: Annotated[str | None, ResultKey.LINE_ID] = None
    cue_ids: Annotated[tuple[str, ...], ResultKey.CUE_IDS] = ()  # a phrase may hold several cues
    # One for each of `cue_ids`, where the cues were decided separately.
    cue_decisions: Annotated[tuple[Decision | None, ...], ResultKey.CUE_DECISIONS] = ()
    # One for each of `cue_ids`, where any of them has a status.
    round_statuses: Annotated[tuple[StoredStatus | None, ...], ResultKey.ROUND_STATUSES] = ()
    # A dub's, for each of `cue_ids`: how many of `words` it has, and its whole text in the script.
    cue_word_counts: Annotated[tuple[int, ...], ResultKey.CUE_WORD_COUNTS] = ()
    cue_scripts: Annotated[tuple[str, ...], ResultKey.CUE_SCRIPTS] = ()
    signature: Annotated[Signature | None, ResultKey.SIGNATURE] = None  # of its audio

    @property
    def reason_code(self) -> Annotated[ReasonCode | None, ResultKey.REASON_CODE]:
        return get_reason_code(self.reason)

    @property
    def reference_interval(self) -> tuple[float, float]:
        """The interval of the reference speech that a dub's line is paired with, or else its own."""
        start_offset_ms, end_offset_ms = self.edges_late_ms or (0, 0)
        return self.start - start_offset_ms / 1000, self.end - end_offset_ms / 1000

    @property
    def duration(self) -> float:
        return self.end - self.start

    @property
    def is_fault(self) -> bool:
        """True if it stands for a fault in which its track has no speech. `reason` is that fault."""
        return (self.line_id or "").startswith(FAULT_ID_PREFIX)

    @property
    def is_missing(self) -> bool:
        """True if the text or the original has this line, and its track has no speech for it."""
        has_fault = any(finding.kind == "missing" for finding in self.findings)
        return not self.duration or (self.score == 0 and has_fault)

    @property
    def phovis_distance(self) -> Annotated[float | None, ResultKey.PHOVIS_DISTANCE]:
        return fmean(self.distances) if self.distances else None

    def get_decision(self, cue_index: int) -> Decision | None:
        """Return the decision for the cue `cue_ids[cue_index]`."""
        if self.cue_decisions and len(self.cue_decisions) == len(self.cue_ids):
            return self.cue_decisions[cue_index]
        return self.decision

    def with_decision(self, decision: Decision, cue_index: int | None = None) -> "SyncLine":
        """Return a copy with `decision` for the cue `cue_ids[cue_index]`, or by default for all."""
        if cue_index is None or len(self.cue_ids) == 1:
            return replace(self, decision=decision, cue_decisions=())
        decisions = [self.get_decision(index) for index in range(len(self.cue_ids))]
        decisions[cue_index] = decision
        if all(other == decision for other in decisions):
            return replace(self, decision=decision, cue_decisions=())
        # A reader that knows only `decision` must not miss a retake.
        summary = max(
            filter(None, decisions),
            key=lambda candidate: (candidate.action == "retake", not candidate.is_empty),
        )
        return replace(self, decision=summary, cue_decisions=tuple(decisions))


def compute_mean_score(lines: Iterable[SyncLine]) -> int | None:
    """Return the duration-weighted mean score of `lines`, or None if none has a score."""
    weighted_scores = [
        (line.score, line.duration + 1e-6) for line in lines if line.score is not None
    ]
    return round(fmean(*zip(*weighted_scores, strict=True))) if weighted_scores else None


Timed = TypeVar("Timed", SyncLine, Finding, Offset, TimedPhone)


@dataclass(frozen=True)
class TrackSync:
    """One audio track's sync against a whole timeline, or against one video clip."""

    track: Annotated[str, ResultKey.TRACK]
    language: Annotated[str | None, ResultKey.LANGUAGE, Storage.ALWAYS]
    lines: Annotated[tuple[SyncLine, ...], ResultKey.LINES, Storage.ALWAYS]
    is_original: Annotated[bool, ResultKey.IS_ORIGINAL, Storage.ALWAYS] = False
    track_id: Annotated[str | None, ResultKey.TRACK_ID] = (
        None  # distinguishes tracks with the same name
    )
    verdict: Annotated[Verdict | None, ResultKey.VERDICT] = None  # always that of the whole track
    faults: Annotated[
        tuple[Finding, ...], ResultKey.FAULTS, Storage.ALWAYS
    ] = ()  # the findings that fail it
    # other findings that span several lines
    notes: Annotated[tuple[Finding, ...], ResultKey.NOTES] = ()
    offsets: Annotated[tuple[Offset, ...], ResultKey.OFFSETS] = ()
    sound_late_ms: Annotated[int | None, ResultKey.AUDIO_OFFSET_MS, Storage.ALWAYS] = None
    sound_late_frames: Annotated[float | None, ResultKey.AUDIO_OFFSET_FRAMES, Storage.ALWAYS] = None
    offset_confidence: Annotated[float | None, ResultKey.OFFSET_CONFIDENCE, Storage.ALWAYS] = None
    drift_ms_per_minute: Annotated[int | None, ResultKey.DRIFT_MS_PER_MINUTE, Storage.ALWAYS] = None
    # why it is unchecked, or why a metric is None
    reason: Annotated[str | None, ResultKey.REASON] = None
    # the whole track's reason, in a video clip's entry
    why_unchecked: Annotated[str | None, ResultKey.UNCHECKED_REASON] = None

    @property
    def score(self) -> Annotated[int | None, ResultKey.SCORE, Storage.ALWAYS]:
        """The mean score of the lines, which is never good where there is a fault."""
        score = compute_mean_score(self.lines)
        return min(score, GOOD_SCORE - 1) if score and self.faults else score

    @property
    def reason_code(self) -> Annotated[ReasonCode | None, ResultKey.REASON_CODE]:
        return get_reason_code(self.reason)

    @property
    def is_sampled(self) -> bool:
        return any(note.kind == SAMPLE_NOTE_KIND for note in self.notes)

    @property
    def judged_seconds(self) -> float:
        return sum(line.duration for line in self.lines if line.score is not None)

    @property
    def figures(self) -> Annotated[dict[str, float], ResultKey.METRICS]:
        """The mean of each measure over the lines that have it."""
        names = dict.fromkeys(name for line in self.lines for name in line.figures)
        return {
            name: fmean(line.figures[name] for line in self.lines if name in line.figures)
            for name in names
        }

    @property
    def phovis_distance(self) -> Annotated[float | None, ResultKey.PHOVIS_DISTANCE, Storage.ALWAYS]:
        distances = [distance for line in self.lines for distance in line.distances]
        return fmean(distances) if distances else None

    def map_times(self, convert_time: Callable[[float], float]) -> "TrackSync":
        """Return a copy with `convert_time` applied to every time."""

        def map_interval(item: Timed) -> Timed:
            return replace(item, start=convert_time(item.start), end=convert_time(item.end))

        def map_line(line: SyncLine) -> SyncLine:
            words = tuple(
                replace(word, phones=tuple(map(map_interval, word.phones))) for word in line.words
            )
            return replace(
                map_interval(line), findings=tuple(map(map_interval, line.findings)), words=words
            )

        return replace(
            self,
            lines=tuple(map(map_line, self.lines)),
            faults=tuple(map(map_interval, self.faults)),
            notes=tuple(map(map_interval, self.notes)),
            offsets=tuple(map(map_interval, self.offsets)),
        )
