"""Why something was not measured: a code for programs, attached to a message for users."""

from enum import StrEnum
from typing import Self


class ReasonCode(StrEnum):
    """The values of `reason_code`. They are stored, so a value may be added but never changed."""

    OTHER = "other"
    # Clips
    MEDIA_OFFLINE = "media_offline"
    MEDIA_UNREADABLE = "media_unreadable"
    WORKER_CRASHED = "worker_crashed"
    NO_EVIDENCE = "no_evidence"
    ANGLE_UNKNOWN = "angle_unknown"
    INVALID_INPUT = "invalid_input"
    WORDS_ON_OTHER_CLIP = "words_on_other_clip"
    TEXT_UNTIMED = "text_untimed"
    TEXT_TRIMMED = "text_trimmed"
    SPEECH_UNSCRIPTED = "speech_unscripted"
    NO_TEXT = "no_text"
    # Untimed words
    TRIMMED = "trimmed"
    NOT_IN_AUDIO = "not_in_audio"
    NO_AUDIO = "no_audio"
    UNPRONOUNCEABLE = "unpronounceable"
    SUPPRESSED = "suppressed"
    UNDER_OTHER_SPEECH = "under_other_speech"
    LIP_MISMATCH = "lip_mismatch"
    # Untimed words and unscored lines
    NO_VIDEO = "no_video"
    NO_FACE = "no_face"
    FACE_UNUSABLE = "face_unusable"
    # Unscored lines
    OFF_SCREEN = "off_screen"
    SEGMENT_TOO_SHORT = "segment_too_short"
    NO_ORIGINAL_SPEECH = "no_original_speech"
    STALE = "stale"
    # Tracks
    NO_SPEECH = "no_speech"
    NOT_IN_SAMPLE = "not_in_sample"
    POSITION_UNKNOWN = "position_unknown"
    TOO_LITTLE_JUDGED = "too_little_judged"
    AMBIGUOUS_CUTAWAY = "ambiguous_cutaway"
    LANGUAGE_UNCERTAIN = "language_uncertain"
    NO_GOOD_LINE = "no_good_line"
    OFFSET_UNCERTAIN = "offset_uncertain"
    OFFSET_NOT_CONSTANT = "offset_not_constant"
    NO_PHOVIS_REFERENCE = "no_phovis_reference"


class Reason(str):
    """A message with its `code`. It is a `str`, so the two stay together wherever text is passed."""

    code: ReasonCode

    def __new__(cls, code: ReasonCode, message: str) -> Self:
        reason = super().__new__(cls, message)
        reason.code = code
        return reason

    def __reduce__(self) -> tuple[type[Self], tuple[ReasonCode, str]]:
        return type(self), (self.code, str(self))


# How messages began before they had codes. Stored files hold these texts, so do not edit them.
_LEGACY_PREFIXES = {
    ReasonCode.MEDIA_UNREADABLE: ("Some of its sound could not be read",),
    ReasonCode.WORDS_ON_OTHER_CLIP: ("The words that are said meanwhile",),
    ReasonCode.TEXT_UNTIMED: ("The text ",),
    ReasonCode.TEXT_TRIMMED: ("None of the text is said",),
    ReasonCode.SPEECH_UNSCRIPTED: ("Its speech is not in the text",),
    ReasonCode.NO_TEXT: ("There is no text for this clip", "No words were found"),
    ReasonCode.TRIMMED: ("is trimmed from the cut",),
    ReasonCode.NOT_IN_AUDIO: ("is not heard", "This line of the text is not heard"),
    ReasonCode.NO_AUDIO: ("has no sound",),
    ReasonCode.UNPRONOUNCEABLE: ("cannot be pronounced",),
    ReasonCode.SUPPRESSED: ("is heard where the words of another",),
    ReasonCode.UNDER_OTHER_SPEECH: ("is seen only while other speech",),
    ReasonCode.LIP_MISMATCH: ("does not match the lips",),
    ReasonCode.NO_VIDEO: ("has no picture", "There is no picture"),
    ReasonCode.NO_FACE: ("has no face", "falls where no mouth", "No face is in view"),
    ReasonCode.FACE_UNUSABLE: ("has only a face that is", "The face is", "A mouth moves"),
    ReasonCode.OFF_SCREEN: ("Nobody in view speaks",),
    ReasonCode.SEGMENT_TOO_SHORT: ("Too little of the line",),
    ReasonCode.NO_ORIGINAL_SPEECH: ("The original does not speak",),
    ReasonCode.NO_SPEECH: ("No speech is heard",),
    ReasonCode.NOT_IN_SAMPLE: ("None of its speech is in the sample",),
    ReasonCode.TOO_LITTLE_JUDGED: ("Only ",),
    ReasonCode.AMBIGUOUS_CUTAWAY: ("For ",),
    ReasonCode.NO_GOOD_LINE: ("No line that could be judged",),
    ReasonCode.OFFSET_UNCERTAIN: ("The lips give too little", "The sound does not follow"),
    ReasonCode.OFFSET_NOT_CONSTANT: ("The offset is not constant",),
    ReasonCode.NO_PHOVIS_REFERENCE: ("The original sound gives PhoVis no reference",),
}


def get_reason_code(reason: str | None) -> ReasonCode | None:
    """Return the code of a `Reason`, or the code inferred from a message that has none."""
    if isinstance(reason, Reason):
        return reason.code
    if not reason:
        return None
    codes = (code for code, prefixes in _LEGACY_PREFIXES.items() if reason.startswith(prefixes))
    return next(codes, ReasonCode.OTHER)
