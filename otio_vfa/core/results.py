"""The result of analysing a clip. Times are source seconds of that clip's media."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from otio_vfa.core.errors import (
    InputError,
    MediaError,
    NoEvidenceError,
    OfflineError,
    OtioVfaError,
    UnknownAngleError,
    WorkerCrashError,
)
from otio_vfa.core.reasons import Reason, ReasonCode, get_reason_code
from otio_vfa.core.schema import ResultKey, Storage
from otio_vfa.core.sync_results import TrackSync
from otio_vfa.core.timings import BoundedFloat, Seconds, TimedWord, join_words

MIN_WORD_CONFIDENCE = 0.5  # a word or line with a lower confidence is shown as doubtful
# The only reason for untimed words that is not a fault.
TRIMMED_REASON: str = Reason(ReasonCode.TRIMMED, "is trimmed from the cut")

_ERROR_CODES = {  # subclasses first
    OfflineError: ReasonCode.MEDIA_OFFLINE,
    UnknownAngleError: ReasonCode.ANGLE_UNKNOWN,
    NoEvidenceError: ReasonCode.NO_EVIDENCE,
    WorkerCrashError: ReasonCode.WORKER_CRASHED,
    MediaError: ReasonCode.MEDIA_UNREADABLE,
    InputError: ReasonCode.INVALID_INPUT,
}

Status = Literal["ok", "skipped", "failed"]


@dataclass(frozen=True)
class TimedLine:
    """A sentence with timed words, or the part of one that a clip stores.

    A line has one speaker, which is copied to each of its words. It is None if unknown.
    """

    words: Annotated[tuple[TimedWord, ...], ResultKey.WORDS]
    language: Annotated[str, ResultKey.LANGUAGE]
    speaker: Annotated[str | None, ResultKey.SPEAKER] = None
    # the probability that this text is spoken
    match: Annotated[BoundedFloat, ResultKey.MATCH] = 1.0
    cue: Annotated[str | None, ResultKey.CUE_NUMBER] = None  # its number in a cue sheet
    cue_id: Annotated[str | None, ResultKey.CUE_ID] = None
    line_id: Annotated[str | None, ResultKey.LINE_ID] = None  # shared by the parts of a line
    word_index: Annotated[int, ResultKey.WORD_INDEX] = 0  # of its first word, in the whole line
    # of the audio track in which it was timed; None if it was read from lips
    track_id: Annotated[str | None, ResultKey.TRACK_ID] = None

    def __post_init__(self) -> None:
        if any(word.speaker != self.speaker for word in self.words):
            words = tuple(replace(word, speaker=self.speaker) for word in self.words)
            object.__setattr__(self, "words", words)

    @property
    def cue_ids(self) -> tuple[str, ...]:
        return (self.cue_id,) if self.cue_id else ()

    @property
    def text(self) -> Annotated[str, ResultKey.TEXT]:
        return join_words(self.words)

    @property
    def start(self) -> Annotated[float, ResultKey.START]:
        return self.words[0].start

    @property
    def end(self) -> Annotated[float, ResultKey.END]:
        return self.words[-1].end


@dataclass(frozen=True)
class UntimedLine:
    """Words of the transcript that were not aligned."""

    text: Annotated[str, ResultKey.TEXT]
    reason: Annotated[str, ResultKey.REASON]
    cue: Annotated[str | None, ResultKey.CUE_NUMBER] = None

    @property
    def reason_code(self) -> Annotated[ReasonCode | None, ResultKey.REASON_CODE]:
        return get_reason_code(self.reason)


@dataclass(frozen=True)
class LipModel:
    """The lip model of a result, stored so that its license accompanies its output."""

    name: Annotated[str, ResultKey.MODEL_NAME]  # of a bundled model, or of a user's file
    terms: Annotated[str, ResultKey.MODEL_LICENSE]

    def __str__(self) -> str:
        return f"{self.name} ({self.terms})"


@dataclass(frozen=True)
class ClipResult:
    """The words and sync scores of one clip. docs/metadata.md describes the stored form."""

    status: Annotated[Status, ResultKey.STATUS]
    reason: Annotated[str | None, ResultKey.REASON] = None
    lines: Annotated[tuple[TimedLine, ...], ResultKey.LINES, Storage.ALWAYS] = ()
    untimed: Annotated[tuple[UntimedLine, ...], ResultKey.UNTIMED] = ()
    # speech that the transcript lacks
    unscripted: Annotated[tuple[tuple[Seconds, Seconds], ...], ResultKey.UNSCRIPTED] = ()
    # an audio clip's copy of the lines that are stored on cutaways
    spare: Annotated[tuple[TimedLine, ...], ResultKey.FALLBACK_LINES] = ()
    # all that an audio clip says, if the dialogue lacks some of its track's words, as for a dub
    track_lines: Annotated[tuple[TimedLine, ...], ResultKey.TRACK_LINES] = ()
    sync: Annotated[tuple[TrackSync, ...], ResultKey.SYNC, Storage.ALWAYS] = ()
    cuts: Annotated[
        tuple[Seconds, ...], ResultKey.CUTS
    ] = ()  # inside the analysed parts of a video clip
    lip_model: Annotated[LipModel | None, ResultKey.LIP_MODEL] = None
    # why the result no longer describes the clip
    stale: Annotated[str | None, ResultKey.STALE] = None
    is_offline: Annotated[bool, Storage.NEVER] = False

    @classmethod
    def from_error(cls, error: OtioVfaError) -> "ClipResult":
        """Return the result of a clip that `error` caused to be skipped or to fail."""
        status: Status = "skipped" if isinstance(error, NoEvidenceError) else "failed"
        codes = (code for error_type, code in _ERROR_CODES.items() if isinstance(error, error_type))
        reason = Reason(next(codes, ReasonCode.OTHER), str(error))
        return cls(status, reason, is_offline=isinstance(error, OfflineError))

    @property
    def reason_code(self) -> Annotated[ReasonCode | None, ResultKey.REASON_CODE]:
        return get_reason_code(self.reason)

    @property
    def words(self) -> list[TimedWord]:
        return [word for line in self.lines for word in line.words]
