"""The reason and the expected time for each word of a transcript that is not aligned."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.core.reasons import Reason, ReasonCode, get_reason_code
from otio_vfa.core.results import TRIMMED_REASON, UntimedLine
from otio_vfa.core.timings import join_words
from otio_vfa.words.aligned_spans import AlignedSpan, get_midpoint
from otio_vfa.words.audio_alignment import AudioAlignment
from otio_vfa.words.silences import SpeechActivity

# Results store these texts, and docs/editing.md lists them.
_UNDER_OTHER_SPEECH = Reason(ReasonCode.UNDER_OTHER_SPEECH, "is seen only while other speech plays")
_SUPPRESSED = Reason(
    ReasonCode.SUPPRESSED, "is heard where the words of another text or track are timed"
)
_NO_VIDEO = Reason(ReasonCode.NO_VIDEO, "has no picture to be read from")
_NO_AUDIO = Reason(ReasonCode.NO_AUDIO, "has no sound to be timed by")
_NOT_IN_TIMELINE = Reason(ReasonCode.NOT_IN_AUDIO, "is not heard in the cut")
_NOT_IN_AUDIO = Reason(ReasonCode.NOT_IN_AUDIO, "is not heard in the sound")


class WordStatusTracker:
    """Tracks by word index whether each word of one transcript is aligned, and if not, why."""

    def __init__(self, alignment: AudioAlignment, uses_audio: bool = True) -> None:
        self._alignment, self._transcript = alignment, alignment.transcript
        self._uses_audio = uses_audio
        self._midpoints: dict[int, list[float]] = defaultdict(list)  # one for each occurrence
        self._suppressed_counts: Counter[int] = Counter()  # of those occurrences
        self._lip_reasons: dict[int, str] = {}
        for line in alignment.lines:
            self._mark_aligned(line)

    def add_lip_lines(
        self, lines: list[AlignedSpan], reasons: dict[int, str], speech: SpeechActivity
    ) -> list[AlignedSpan]:
        """Record a result of `LipDecoder.align_lines`, and return its `lines` outside `speech`."""
        self._lip_reasons |= reasons
        for line in lines:
            self._lip_reasons |= dict.fromkeys(line.word_indices, _UNDER_OTHER_SPEECH)
        accepted_lines = [span for line in lines for span in speech.remove_overlapped_words(line)]
        for line in accepted_lines:
            self._mark_aligned(line)
        return accepted_lines

    def mark_suppressed(self, line: AlignedSpan) -> None:
        self._suppressed_counts.update(line.word_indices)

    def iter_untimed_lines(self) -> Iterator[tuple[float, UntimedLine]]:
        """Yield each run of untimed words with one reason, after its expected timeline time."""
        transcript = self._transcript
        if transcript.is_transcribed:  # a word of Whisper's that does not align is a hallucination
            return
        words, timed_indices = transcript.index.words, sorted(self._midpoints)
        trimmed_lines = self._find_trimmed_lines()

        def get_group_key(word_index: int) -> tuple[int, str | None]:
            line_index = transcript.get_line_index(word_index)
            return line_index, self._get_reason(word_index, line_index in trimmed_lines)

        for (line_index, reason), group in groupby(range(len(words)), key=get_group_key):
            if reason:
                indices = list(group)
                text = join_words(words[index] for index in indices)
                untimed_line = UntimedLine(text, reason, transcript.lines[line_index].cue.number)
                yield self._estimate_time(indices[0], timed_indices), untimed_line
        for line, start_index in zip(transcript.lines, transcript.index.line_starts, strict=False):
            if line.unpronounced_tokens:
                message = f"cannot be pronounced as '{transcript.language}'"
                reason = Reason(ReasonCode.UNPRONOUNCEABLE, message)
                untimed_line = UntimedLine(" ".join(line.unpronounced_tokens), reason)
                yield self._estimate_time(start_index, timed_indices), untimed_line

    def _mark_aligned(self, line: AlignedSpan) -> None:
        for word_index, word in zip(line.word_indices, line.words, strict=True):
            self._midpoints[word_index].append(get_midpoint(word))

    def _find_trimmed_lines(self) -> set[int]:
        """Return the indices of the lines with a word that is in the media, but does not play."""
        media_indices = self._alignment.aligned_indices | {
            word_index
            for word_index, reason in self._lip_reasons.items()
            if get_reason_code(reason) is ReasonCode.TRIMMED
        }
        return set(map(self._transcript.get_line_index, media_indices - self._midpoints.keys()))

    def _get_reason(self, word_index: int, is_trimmed: bool) -> str | None:
        if word_index in self._midpoints:
            is_suppressed = self._suppressed_counts[word_index] >= len(self._midpoints[word_index])
            return _SUPPRESSED if is_suppressed else None
        if is_trimmed:
            return TRIMMED_REASON
        transcript, lip_reason = self._transcript, self._lip_reasons.get(word_index)
        if not self._uses_audio:
            return lip_reason or _NO_VIDEO
        if not self._alignment.searched_ranges:
            audio_reason = _NO_AUDIO
        elif transcript.scope == "timeline" and transcript.is_excerpt:
            return _NOT_IN_TIMELINE
        else:
            audio_reason = _NOT_IN_AUDIO
        if lip_reason and transcript.video_clips:
            return Reason(audio_reason.code, f"{audio_reason}, and {lip_reason}")
        return audio_reason

    def _estimate_time(self, word_index: int, timed_indices: list[int]) -> float:
        """Prefer the time of a neighbour in the same cue, then the cue's, then any neighbour's."""
        transcript, split = self._transcript, bisect(timed_indices, word_index)
        cue = transcript.get_line(word_index).cue
        neighbours = timed_indices[max(split - 1, 0) : split + 1]
        cue_neighbours = [index for index in neighbours if transcript.get_line(index).cue is cue]
        if not cue_neighbours and cue.start is not None and transcript.scope == "timeline":
            return cue.start + 1 / FEATURE_RATE
        if neighbours:
            return self._midpoints[(cue_neighbours or neighbours)[0]][0]
        return float(min(clip.span.start for clip in transcript.clips))


def find_missing_lines(
    alignments: list[AudioAlignment], dialogue_tracks: Sequence[TrackPath]
) -> dict[TrackPath, list[tuple[float, str]]]:
    """Return the expected time and the text of each line that a track lacks of its transcript."""
    missing_lines: dict[TrackPath, list[tuple[float, str]]] = defaultdict(list)
    for alignment in alignments:
        track_paths = {clip.track_path for clip in alignment.transcript.audio_clips}
        if len(track_paths) == 1 or not track_paths & set(dialogue_tracks):
            for track_path in track_paths & {line.track_path for line in alignment.lines}:
                tracker = WordStatusTracker(alignment.select_tracks([track_path]))
                missing_lines[track_path] += [
                    (expected_time, line.text)
                    for expected_time, line in tracker.iter_untimed_lines()
                    if line.reason_code is ReasonCode.NOT_IN_AUDIO
                ]
    return dict(missing_lines)
