"""Transcribing windows of one track, each segment in the language that is spoken in it.

A dub is first divided where its language check found another language. Each window is transcribed
in one language, which also scores its languages. Only where those differ is it transcribed again.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.rates import SAMPLE_RATE, round_to_frame
from otio_vfa.dialogue.language_segments import (
    MIN_CANDIDATE_PROBABILITY,
    LanguageSegment,
    decode_conversation,
    identify_language_segments,
    measure_language_seconds,
    select_main_language,
)
from otio_vfa.dialogue.tracks import Tracks
from otio_vfa.engines.whisper_requests import WhisperResult
from otio_vfa.features.language_scores import LanguageScores
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.transcriber import Transcriber
from otio_vfa.features.transcription_cache import PlannedRequest, get_or_transcribe
from otio_vfa.features.waveforms import plan_source_waveform
from otio_vfa.language.pronunciation import get_base_language
from otio_vfa.language.relatives import get_language_group, is_well_known
from otio_vfa.words.transcription_windows import SpeechWindow, TranscribedPart


class WindowRequest(NamedTuple):
    window: SpeechWindow
    languages: tuple[str, ...]  # the base codes that it may be in, or none for any language
    needs_scores: bool  # of its language windows


class TrackTranscriber:
    """It remembers the languages of the track's earlier windows."""

    def __init__(
        self, audio: FeatureStore, tracks: Tracks, track_path: TrackPath, transcriber: Transcriber
    ) -> None:
        self._audio, self._transcriber = audio, transcriber
        self._track, self._tracks = tracks[track_path], tracks
        self._seconds_by_language: dict[str, float] = defaultdict(float)

    def transcribe_windows(self, windows: Sequence[SpeechWindow]) -> list[list[TranscribedPart]]:
        """Return the parts of each of `windows`, which are in time order."""
        plans = list(map(self._plan_first_pass, windows))
        requests = [request for plan in plans for request in plan]
        outputs = _run_whisper(requests, self._audio, self._transcriber)
        results = {
            request.window: result for request, (result, _) in zip(requests, outputs, strict=True)
        }
        replacements = {
            window: _plan_second_pass(window, segments, results[window])
            for window, segments in self._decode_languages(
                requests, [scores for _, scores in outputs]
            )
        }
        requests = [request for plan in replacements.values() for request in plan]
        outputs = _run_whisper(requests, self._audio, self._transcriber)
        results |= {
            request.window: result for request, (result, _) in zip(requests, outputs, strict=True)
        }
        return [
            [
                _build_part(final.window, results[final.window])
                for request in plan
                for final in replacements.get(request.window) or [request]
            ]
            for plan in plans
        ]

    @cached_property
    def _dub_segments(self) -> list[LanguageSegment]:
        if not self._track.is_dub:
            return []
        originals = [track for track in self._tracks.values() if not track.is_dub]
        segments = identify_language_segments(self._audio, self._track, originals)
        return [segment for segment in segments if is_well_known(segment.expected)]

    def _plan_first_pass(self, window: SpeechWindow) -> list[WindowRequest]:
        """A window of a repeated recording may lie outside this track's clips, so it stays whole."""
        parts = window.split_by_language(self._dub_segments if len(window.speech.uses) == 1 else ())
        tag = window.speech.language
        return [
            WindowRequest(part, (segment.language or segment.expected,), True)
            for part, segment in parts
        ] or [WindowRequest(window, (get_base_language(tag),) if tag else (), True)]

    def _decode_languages(
        self, requests: list[WindowRequest], request_scores: list[LanguageScores]
    ) -> Iterator[tuple[SpeechWindow, list[LanguageSegment]]]:
        """Yield the segments of each window that has scores."""
        scored = [pair for pair in zip(requests, request_scores, strict=True) if pair[1].windows]
        for _, window_scores in scored:
            for language, duration in measure_language_seconds(window_scores).items():
                self._seconds_by_language[get_base_language(language)] += duration
        for declared, group in groupby(scored, lambda pair: pair[0].languages):
            scores = {request.window: window_scores for request, window_scores in group}
            dominant = select_main_language(self._seconds_by_language)
            expected = declared[0] if declared else dominant
            if not is_well_known(expected) and dominant not in get_language_group(expected):
                continue  # Whisper fails to recognize the declared language, which proves nothing
            joined_scores = LanguageScores.concatenate(list(scores.values()))
            segments = iter(decode_conversation(joined_scores, expected))
            for window in scores:
                yield window, list(islice(segments, len(scores[window].windows)))


def _plan_second_pass(
    window: SpeechWindow, segments: list[LanguageSegment], result: WhisperResult
) -> list[WindowRequest]:
    """Return the parts to transcribe again, or none if `result` is in the language of `segments`."""
    languages = {segment.language or segment.expected for segment in segments}
    if all(result.language in get_language_group(language) for language in languages):
        return []
    if result.language in languages and not _has_clear_switch(result):
        return []  # a doubtful part in the wrong language would replace good text by a translation
    # A part's language is clearer without its neighbours, so Whisper may choose the expected one.
    # A whole window has no new evidence, and Whisper would repeat the choice that was overruled.
    parts = window.split_by_language(segments)
    return [
        WindowRequest(part, (segment.expected, segment.language), True)
        if len(parts) > 1 and segment.language and segment.language != segment.expected
        else WindowRequest(part, (segment.language or segment.expected,), False)
        for part, segment in parts
    ]


def _has_clear_switch(result: WhisperResult) -> bool:
    """Return whether some language window of `result` is clearly in another language than its text."""
    is_other = ~np.isin(result.languages, get_language_group(result.language or ""))
    return bool((result.probabilities[:, is_other] > MIN_CANDIDATE_PROBABILITY).any())


def _build_part(window: SpeechWindow, result: WhisperResult) -> TranscribedPart:
    """Keep the declared tag, such as pt-BR, where the speech is in that language."""
    language, tag = result.language, window.speech.language
    if tag and language in get_language_group(get_base_language(tag)):
        language = tag
    return TranscribedPart(window.run, result.text, language, result.mean_log_probability)


def _run_whisper(
    requests: Sequence[WindowRequest],
    audio: FeatureStore,
    transcriber: Transcriber,
) -> list[tuple[WhisperResult, LanguageScores]]:
    """Return each request's result, with its language scores in timeline time if there are any."""
    planned = [_plan_request(request, audio) for request in requests]
    return [
        (result, _build_scores(request.window, result, dynamic_ranges_db))
        for request, (result, dynamic_ranges_db) in zip(
            requests, get_or_transcribe(planned, transcriber), strict=True
        )
    ]


def _plan_request(request: WindowRequest, audio: FeatureStore) -> PlannedRequest:
    run = request.window.run
    windows = (
        range(*(round_to_frame(time - run.span.start, SAMPLE_RATE) for time in interval))
        for interval in (request.window.language_windows if request.needs_scores else ())
    )
    waveform = plan_source_waveform(audio, run.clip, run.source_range)
    return PlannedRequest(waveform, request.languages, tuple(windows))


def _build_scores(
    window: SpeechWindow, result: WhisperResult, dynamic_ranges_db: np.ndarray
) -> LanguageScores:
    if not result.languages:
        return LanguageScores()
    windows = tuple(window.language_windows)
    return LanguageScores(windows, result.languages, result.probabilities, dynamic_ranges_db)
