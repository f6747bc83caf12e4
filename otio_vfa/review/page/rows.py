"""A cue as the JSON values that rows.js displays. Times are seconds into its excerpt."""

import hashlib
from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval
from otio_vfa.core.serialization import to_json_value
from otio_vfa.core.sync_results import GOOD_SCORE, TIMING_KINDS, Finding, TrackSync
from otio_vfa.core.timings import TimedPhone, TimedWord, join_words
from otio_vfa.dialogue.agreement import compute_posteriors
from otio_vfa.dialogue.speech import get_speech_intervals
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import get_frame_times
from otio_vfa.language.direction import is_right_to_left
from otio_vfa.language.phones import BILABIAL_CLASS_IDS, get_phone_class_id
from otio_vfa.review.cue_sheets.cues import describe_visibility
from otio_vfa.review.faults import find_row_findings
from otio_vfa.review.page.speaker import SpeakerTrack
from otio_vfa.sync.line_view import decode_phones
from otio_vfa.timeline.cues import ReviewCue, TrackEntry
from otio_vfa.timeline.results import TimelineResults
from otio_vfa.timeline.sync_markers import describe_line

_MIN_UNJUDGED_SECONDS = 0.35  # a shorter part is hatched, but has no note
_MIN_OPENING_RANGE = 0.1  # of the chart, in face scales, so that a still mouth's jitter stays flat


@dataclass(frozen=True, eq=False)
class PageRow:
    results: TimelineResults
    tracks: dict[str, TrackSync]
    track_paths: dict[str, TrackPath]  # of the tracks whose audio can be read
    features: FeatureStore
    cue: ReviewCue
    speaker: SpeakerTrack

    @property
    def lip_words(self) -> list[TimedWord]:
        """The words that were timed from the lips, least confident first."""
        words = (word for word in self.cue.words if word.evidence == "lips")
        return sorted(words, key=lambda word: word.confidence)

    def serialize(self) -> dict[str, Any]:
        cue, speaker, cuts = self.cue, self.speaker, self.results.cuts
        clip = self.features.visible.get_item_at((cue.start + cue.end) / 2)
        heights = 99 * speaker.opening / np.nanmax([_MIN_OPENING_RANGE, *speaker.opening])
        cells = {
            name: self._serialize_cell(name, find_row_findings(cue, name, track))
            for name, track in self.tracks.items()
            if name in cue.entries
        }
        urgencies = [100 * word.confidence for word in self.lip_words[:1]]
        return {
            "cueId": cue.cue_id,
            "cueNumber": cue.number,
            "start": speaker.start,
            "seconds": round(speaker.end - speaker.start, 2),
            "span": self._to_excerpt_times((cue.start, cue.end)),
            "timecode": self._format_timecode(cue.start),
            "clip": clip.name if clip else "",
            "speaker": cue.speaker or "",
            "urgency": min(
                [*urgencies, *(cell["urgency"] for cell in cells.values())], default=101
            ),
            "cuts": self._to_excerpt_times(
                cuts[bisect(cuts, speaker.start) : bisect(cuts, speaker.end)]
            ),
            "visibility": describe_visibility(cue),
            "opening": np.nan_to_num(heights, nan=-1).astype(int).tolist(),
            **_serialize_text(join_words(cue.words)),
            "words": self._serialize_words(cue.words),
            "closures": self._serialize_closures(
                phone for word in cue.words for phone in word.phones
            ),
            "lips": [
                [word.text, *self._to_excerpt_times([word.start]), word.confidence]
                for word in self.lip_words
            ],
            "cells": cells,
        }

    def _serialize_cell(self, name: str, findings: list[Finding]) -> dict[str, Any]:
        track, entry = self.tracks[name], self.cue.entries[name]
        lines, (start, end) = [line for line in entry.lines if not line.is_fault], entry.interval
        words = self.cue.words if track.is_original else entry.words or []
        speech = [Interval(line.start, line.end) for line in lines]
        phones = [phone for word in words for phone in word.phones]
        if track_path := self.track_paths.get(name):
            speech = get_speech_intervals(self.features, track_path, self._span)
            phones = phones or self._decode_phones(track_path)
        has_fault = any(finding in track.faults for finding in findings)
        needs_review = entry.needs_review or bool(findings)
        return {
            "key": self._compute_key(name, entry),
            "hasSpeech": bool(lines),
            "in": self._format_timecode(start),
            "out": self._format_timecode(end),
            "span": self._to_excerpt_times((start, end)),
            **_serialize_text(entry.text if lines else join_words(words)),
            "score": entry.score,
            "minScore": entry.min_score,
            "hasFault": has_fault,
            "urgency": _compute_urgency(entry.min_score, needs_review, has_fault),
            "review": needs_review,
            "isPoor": entry.is_poor,
            "round": "replaced" if entry.is_replaced else entry.round_status,
            "rated": next((line.rating for line in lines if line.rating), None),
            "notes": self._serialize_notes(entry, findings),
            "faults": [
                self._to_excerpt_times((finding.start, finding.end))
                for finding in [*findings, *(item for line in lines for item in line.findings)]
                if finding.kind not in TIMING_KINDS
            ],
            "unjudged": [
                [*self._to_excerpt_times((line.start, line.end)), line.reason or ""]
                for line in lines
                if line.score is None and line.duration
            ],
            "speech": list(map(self._to_excerpt_times, speech)),
            "words": self._serialize_words(words),
            "closures": self._serialize_closures(phones),
            "log": to_json_value(entry.decision.get_entries() if entry.decision else []),
        }

    def _compute_key(self, name: str, entry: TrackEntry) -> str:
        """Return the browser's storage key, which changes with the lines: a new take is undecided."""
        lines = [(line.text, line.start, line.end, line.score) for line in entry.lines]
        identity = [self.results.name, name, lines]
        if any(len(line.cue_ids) > 1 for line in entry.lines):
            identity.append(self.cue.cue_id)
        return hashlib.sha256(repr(to_json_value(identity)).encode()).hexdigest()[:16]

    def _serialize_notes(self, entry: TrackEntry, findings: list[Finding]) -> list[list[Any]]:
        """Return [time, text] for the findings, the advice, and why each part was not judged."""
        timebase, times_by_text = self.results.timebase, dict[str, float]()
        unjudged = (
            (line.start, describe_line(line, timebase)[0])
            for line in entry.lines
            if line.score is None and not line.is_fault and line.duration >= _MIN_UNJUDGED_SECONDS
        )
        for time, text in [
            *((max(finding.start, self.cue.start), finding.text) for finding in findings),
            *entry.list_notes(timebase),
            *unjudged,
        ]:
            times_by_text.setdefault(text, time)
        return [[*self._to_excerpt_times([time]), text] for text, time in times_by_text.items()]

    def _serialize_words(self, words: list[TimedWord]) -> list[list[Any]]:
        return [[*self._to_excerpt_times((word.start, word.end)), word.text] for word in words]

    def _serialize_closures(self, phones: Iterable[TimedPhone]) -> list[list[float]]:
        return [
            self._to_excerpt_times((phone.start, phone.end))
            for phone in phones
            if get_phone_class_id(phone.ipa) in BILABIAL_CLASS_IDS
        ]

    def _decode_phones(self, track_path: TrackPath) -> list[TimedPhone]:
        start, end = self.speaker.start, self.speaker.end
        ratios = self.features.get_audio(track_path, self._span).sample_log_likelihood_ratios(
            get_frame_times(start, end)
        )
        return decode_phones(compute_posteriors(ratios, self.features.calibration.acoustic), start)

    @property
    def _span(self) -> Interval[Fraction]:
        return Interval.from_seconds(self.speaker.start, self.speaker.end)

    def _to_excerpt_times(self, times: Sequence[float]) -> list[float]:
        return [round(time - self.speaker.start, 2) for time in times]

    def _format_timecode(self, time: float) -> str:
        return self.results.timebase.format_timecode(
            max(self.results.timebase.round_to_frame(time), 0)
        )


def _serialize_text(text: str) -> dict[str, str]:
    return {"text": text, "direction": "rtl" if is_right_to_left(text) else "ltr"}


def _compute_urgency(min_score: int | None, needs_review: bool, has_fault: bool) -> float:
    """Return a sort key: faults first, then cells to review, then by score, and unjudged ones last."""
    score = 101 if min_score is None else min_score
    if has_fault:
        return score / 200 - 1
    return min(score, GOOD_SCORE - 1 + score / 200) if needs_review else score
