"""Selecting among simultaneous lines, from several microphones or from several transcripts.

The input has no lines on dubs. `dialogue.same_speech` decides if two tracks have two speakers.
"""

from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval
from otio_vfa.core.timings import TimedWord
from otio_vfa.dialogue.same_speech import SameSpeechOptions, is_different_speech, is_same_speech
from otio_vfa.features.store import FeatureStore
from otio_vfa.language.normalization import normalize_word
from otio_vfa.words.aligned_spans import AlignedSpan, get_midpoint
from otio_vfa.words.transcript_sources import TranscriptSource


@dataclass(frozen=True)
class DuplicateOptions:
    # A line is dropped if another text fits its audio better by this mean log-likelihood ratio.
    min_score_margin: float = 1.5
    phrase_padding_seconds: float = 0.1  # in which a phrase still competes with other tracks
    max_microphone_lag_seconds: float = 3.0
    max_phrase_seconds: float = 30.0
    # Of a line around its contested words, because one word matches any audio at some lag.
    context_seconds: float = 0.5
    track_weight: float = 0.85  # multiplies a line's score once for each higher-ranked track


_OPTIONS = DuplicateOptions()
_TrackRanks = Mapping[TrackPath | None, int]


class _Conflict(Enum):
    """How a word relates to the lines that are already selected."""

    NONE = auto()
    SAME_TEXT = auto()
    SAME_TRACK = auto()  # the same track has other words at that time
    OTHER_TRACK = auto()  # only another track has words at that time


class _OccupiedIntervals:
    def __init__(self, lines: Iterable[AlignedSpan] = ()) -> None:
        self._phrases: list[tuple[float, float, AlignedSpan]] = []
        self.add(lines)

    def add(self, lines: Iterable[AlignedSpan]) -> None:
        for line in lines:
            for start, end in line.phrases:
                insort(self._phrases, (start, end, line), key=lambda phrase: phrase[0])

    def find_lines(self, word: TimedWord, radius_seconds: float = 0) -> list[AlignedSpan]:
        """Return the lines with a phrase within `radius_seconds` of the midpoint of `word`."""
        time = get_midpoint(word)
        start_index, end_index = (
            bisect(self._phrases, limit, key=lambda phrase: phrase[0])
            for limit in (time - _OPTIONS.max_phrase_seconds, time + radius_seconds)
        )
        phrases = self._phrases[start_index:end_index]
        return [line for _, end, line in phrases if time < end + radius_seconds]


def remove_duplicates(
    lines: Iterable[AlignedSpan], track_paths: Sequence[TrackPath], audio: FeatureStore
) -> tuple[list[AlignedSpan], list[AlignedSpan]]:
    """Return the selected lines in order of time, and those that other words suppress.

    `track_paths` are the audio tracks, the preferred one first. Overlapping speakers are all kept.
    """
    ranks: _TrackRanks = {
        None: 0,
        **{track_path: rank for rank, track_path in enumerate(track_paths)},
    }
    lines, suppressed = _split_mismatched(list(lines))
    lines_by_transcript: dict[TranscriptSource, list[AlignedSpan]] = defaultdict(list)
    for line in lines:
        lines_by_transcript[line.transcript].append(line)

    def get_precedence(transcript: TranscriptSource) -> tuple[int, int]:
        return _rank_transcript(transcript), min(
            ranks[line.track_path] for line in lines_by_transcript[transcript]
        )

    occupied, selected = _OccupiedIntervals(), list[AlignedSpan]()
    for transcript in sorted(lines_by_transcript, key=get_precedence):
        candidates = _select_best_tracks(lines_by_transcript[transcript], ranks, audio)
        if _rank_transcript(transcript):  # stacked video clips keep their separate transcripts
            resolved = [_resolve_conflicts(line, occupied, audio) for line in candidates]
            candidates = [line for selected_lines, _ in resolved for line in selected_lines]
            suppressed += (line for _, suppressed_lines in resolved for line in suppressed_lines)
        selected += candidates
        occupied.add(candidates)
    return _split_at_interruptions(selected), suppressed


def _rank_transcript(transcript: TranscriptSource) -> int:
    """Return a lower rank the more specifically `transcript` applies to the audio that plays."""
    if transcript.is_transcribed:
        return 4
    if transcript.scope == "timeline":
        return 2
    return 1 if transcript.audio_clips else 0 if transcript.scope == "clips" else 3


def _split_mismatched(lines: list[AlignedSpan]) -> tuple[list[AlignedSpan], list[AlignedSpan]]:
    """Separate the lines for most of whose audio another text fits far better, whatever its rank."""
    occupied = _OccupiedIntervals(lines)

    def is_mismatched(line: AlignedSpan) -> bool:
        min_score = line.audio_score + _OPTIONS.min_score_margin
        outscored_count = sum(
            any(
                competitor.track_path == line.track_path and competitor.audio_score > min_score
                for competitor in occupied.find_lines(word)
            )
            for word in line.words
        )
        return 2 * outscored_count > len(line.words)

    mismatched = set(filter(is_mismatched, lines))
    return [line for line in lines if line not in mismatched], [
        line for line in lines if line in mismatched
    ]


def _select_best_tracks(
    lines: list[AlignedSpan], ranks: _TrackRanks, audio: FeatureStore
) -> list[AlignedSpan]:
    """Return the words of one text, each from the track on which it scores best."""

    def score_line(line: AlignedSpan) -> float:
        return (
            (line.audio_score + 1)
            * len(line.words)
            * _OPTIONS.track_weight ** ranks[line.track_path]
        )

    def is_new(line: AlignedSpan, word_index: int, word: TimedWord) -> bool:
        nearby_lines = occupied.find_lines(word, _OPTIONS.max_microphone_lag_seconds)
        if any(
            competitor.track_path != line.track_path and word_index in competitor.word_indices
            for competitor in nearby_lines
        ):
            return False
        return all(
            competitor.track_path != line.track_path
            and (
                line.has_clean_audio or _has_different_audio(line, competitor, line.interval, audio)
            )
            for competitor in occupied.find_lines(word)
        )

    occupied, selected = _OccupiedIntervals(), []
    for line in sorted(lines, key=score_line, reverse=True):
        mask = [is_new(line, *pair) for pair in zip(line.word_indices, line.words, strict=True)]
        selected += (new_lines := list(line.select_words(mask)))
        occupied.add(new_lines)
    return selected


def _resolve_conflicts(
    line: AlignedSpan, occupied: _OccupiedIntervals, audio: FeatureStore
) -> tuple[list[AlignedSpan], list[AlignedSpan]]:
    """Split `line` into the parts that are kept and those that other words suppress."""
    competitors = [_find_competitors(line, word, occupied) for word in line.words]
    conflicts = [
        _classify_conflict(line, *pair) for pair in zip(line.words, competitors, strict=True)
    ]
    is_second_speaker = _is_second_speaker(line, competitors, conflicts, audio)
    mask = [
        not competing_lines
        or (
            is_second_speaker
            and all(competitor.track_path != line.track_path for competitor in competing_lines)
        )
        for competing_lines in competitors
    ]
    suppressed_mask = (
        not is_selected and conflict is not _Conflict.SAME_TEXT
        for is_selected, conflict in zip(mask, conflicts, strict=True)
    )
    return list(line.select_words(mask)), list(line.select_words(suppressed_mask))


def _find_competitors(
    line: AlignedSpan, word: TimedWord, occupied: _OccupiedIntervals
) -> list[AlignedSpan]:
    # On one track, a neighbouring line may be adjacent to this word without overlapping it.
    nearby_lines = occupied.find_lines(word, _OPTIONS.phrase_padding_seconds)
    return [
        *(competitor for competitor in nearby_lines if competitor.track_path != line.track_path),
        *occupied.find_lines(word),
    ]


def _classify_conflict(
    line: AlignedSpan, word: TimedWord, competitors: list[AlignedSpan]
) -> _Conflict:
    if not competitors:
        return _Conflict.NONE
    competing_words = (competing for competitor in competitors for competing in competitor.words)
    if any(
        normalize_word(word.text) == normalize_word(competing.text) for competing in competing_words
    ):
        return _Conflict.SAME_TEXT
    is_same_track = any(competitor.track_path == line.track_path for competitor in competitors)
    return _Conflict.SAME_TRACK if is_same_track else _Conflict.OTHER_TRACK


def _is_second_speaker(
    line: AlignedSpan,
    competitors: list[list[AlignedSpan]],
    conflicts: list[_Conflict],
    audio: FeatureStore,
) -> bool:
    """Return whether `line` is spoken over the lines of other tracks, and is not a copy of them."""
    competing_lines = {
        competitor
        for lines in competitors
        for competitor in lines
        if competitor.track_path != line.track_path
    }
    if not competing_lines:
        return False
    contested_words = [word for word, lines in zip(line.words, competitors, strict=True) if lines]
    interval = Interval(
        max(contested_words[0].start - _OPTIONS.context_seconds, line.start),
        min(contested_words[-1].end + _OPTIONS.context_seconds, line.end),
    )
    # A word or two in common with the other speaker do not make a line the same.
    if conflicts.count(_Conflict.SAME_TEXT) >= conflicts.count(_Conflict.OTHER_TRACK):
        return all(
            _is_other_performance(line, competitor, interval, audio)
            for competitor in competing_lines
        )
    if line.transcript.is_transcribed:  # Whisper's text differs between two microphones
        return all(
            _has_different_audio(line, competitor, interval, audio)
            for competitor in competing_lines
        )
    return not any(
        line.track_path
        and competitor.track_path
        and is_same_speech(audio, line.track_path, competitor.track_path, interval)
        for competitor in competing_lines
    )


def _has_different_audio(
    line: AlignedSpan, competitor: AlignedSpan, interval: Interval[float], audio: FeatureStore
) -> bool:
    if not (line.track_path and competitor.track_path):
        return False
    return is_different_speech(audio, line.track_path, competitor.track_path, interval)


def _is_other_performance(
    line: AlignedSpan, competitor: AlignedSpan, interval: Interval[float], audio: FeatureStore
) -> bool:
    """For lines of equal text, only clean audio that matches at no lag shows two speakers."""
    if not (
        line.track_path
        and competitor.track_path
        and line.has_clean_audio
        and competitor.has_clean_audio
    ):
        return False
    options = SameSpeechOptions(max_lag_seconds=_OPTIONS.max_microphone_lag_seconds)
    return not is_same_speech(audio, line.track_path, competitor.track_path, interval, options)


def _split_at_interruptions(lines: list[AlignedSpan]) -> list[AlignedSpan]:
    """Sort `lines`, and split any that contains a transcribed line of its track in a pause."""
    starts: dict[TrackPath | None, list[float]] = defaultdict(list)
    for line in lines:
        if line.track_path and line.transcript.is_transcribed:
            insort(starts[line.track_path], line.start)
    spans: list[AlignedSpan] = []
    for line in lines:
        word_turns = [bisect(starts[line.track_path], get_midpoint(word)) for word in line.words]
        for turn in set(word_turns):
            spans += line.select_words(word_turn == turn for word_turn in word_turns)
    return sorted(spans, key=lambda line: line.start)
