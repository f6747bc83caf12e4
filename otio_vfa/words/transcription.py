"""Transcribing the speech that no transcript covers, once for each range of a recording."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched

from otio_vfa.core.errors import MediaError, ModelError, NoEvidenceError, OtioVfaError
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.features.transcriber import Transcriber
from otio_vfa.language.config import LANGUAGES
from otio_vfa.language.detection import classify_language
from otio_vfa.language.pronunciation import get_base_language, require_language_config
from otio_vfa.language.segmentation import Cue, build_pronounced_lines
from otio_vfa.words.audio_alignment import AudioAlignment, align_to_audio
from otio_vfa.words.clip_runs import ClipRun
from otio_vfa.words.concatenation import ConcatenatedAudio
from otio_vfa.words.repeats import RecordedSpeech, copy_lines, merge_repeats
from otio_vfa.words.transcript_search import TranscriptSearch
from otio_vfa.words.transcript_sources import TranscriptSource
from otio_vfa.words.transcription_windows import SpeechWindow, TranscribedPart, plan_windows
from otio_vfa.words.unscripted import UnscriptedSpeech, find_omitted_speech
from otio_vfa.words.window_transcriber import TrackTranscriber

_WHISPER_UNAVAILABLE = (
    "Its speech was not transcribed, because Whisper was unavailable. "
    "Supply a transcript, or annotate again with a --whisper model that loads."
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TranscriptionOptions:
    batch_size: int = 24  # consecutive windows whose languages are decided together
    attempt_count: int = 2  # each later attempt gets the speech that the previous one omitted
    # In a language that the acoustic model was not trained on, text whose mean log probability per
    # token is above this is kept even where its phones do not match.
    min_trusted_log_probability: float = -1.0


_OPTIONS = TranscriptionOptions()


@dataclass(frozen=True)
class Transcription:
    alignments: list[AudioAlignment] = field(default_factory=list)
    errors: dict[int, OtioVfaError] = field(default_factory=dict)  # by audio clip index


def transcribe_speech(
    search: TranscriptSearch,
    transcriber: Transcriber,
    progress: ProgressCallback,
) -> Transcription:
    """Transcribe the speech in which `search` found no text, and align the result to the audio.

    Whisper gets only what the acoustic model detects as speech, and its words must then align.
    If Whisper is unavailable, one warning gives the cause, and clips with no text are skipped.
    """
    result, pending = Transcription(), search.unscripted
    for _ in range(_OPTIONS.attempt_count):
        attempt = _TranscriptionAttempt(search, pending)
        attempt.run(transcriber, progress)
        aligned_uses = list(attempt.iter_aligned_uses())
        result.alignments.extend(alignment for alignment, _ in aligned_uses)
        result.errors.update(attempt.iter_clip_errors())
        all_alignments = [*search.alignments, *result.alignments]
        pending = list(
            find_omitted_speech(aligned_uses, all_alignments, search.audio, search.tracks)
        )
    return result


class _TranscriptionAttempt:
    """One pass over some speech, in windows that fit Whisper's input."""

    def __init__(
        self,
        search: TranscriptSearch,
        unscripted: Sequence[UnscriptedSpeech],
    ) -> None:
        self._audio, self._tracks = search.audio, search.tracks
        windows = (
            window for speech in merge_repeats(unscripted) for window in plan_windows(speech)
        )
        self._windows = sorted(windows, key=lambda window: window.run.span.start)
        # An alignment is None where its part has no words.
        self._parts: dict[SpeechWindow, list[tuple[TranscribedPart, AudioAlignment | None]]] = {}
        self._errors: dict[SpeechWindow, OtioVfaError] = {}

    def run(self, transcriber: Transcriber, progress: ProgressCallback) -> None:
        pending = list(filter(self._check_language, self._windows))
        try:
            self._transcribe_windows(pending, transcriber, progress)
        except ModelError as error:
            log.warning("Speech that no transcript covers is not transcribed. %s", error)
            self._record_error(pending, NoEvidenceError(_WHISPER_UNAVAILABLE))
        except MediaError as error:
            self._record_error(pending, error)
            if any(use.has_transcript for window in self._windows for use in window.speech.uses):
                log.warning("Speech that the text lacks is listed without its words. %s", error)

    def iter_aligned_uses(self) -> Iterator[tuple[AudioAlignment, ClipRun]]:
        """Yield each part's words at each timeline position that plays them."""
        for window in self._windows:
            for part, alignment in self._parts.get(window, ()):
                if alignment:
                    for _, run in _iter_uses(window.speech, part.run):
                        yield _copy_alignment(alignment, part.run, run), run

    def iter_clip_errors(self) -> Iterator[tuple[int, OtioVfaError]]:
        """Yield clip indices with errors. A clip that has a transcript needs no transcription."""
        for window, error in self._errors.items():
            for use, run in _iter_uses(window.speech, window.run):
                clips = self._audio.audio_tracks[run.clip.track_path].clip_entries(run.span)
                yield from ((clip.index, error) for _, clip in clips if not use.has_transcript)

    def _check_language(self, window: SpeechWindow) -> bool:
        """Return whether the language of `window` is supported, and record an error if it is not."""
        try:
            require_language_config(window.run.clip.language or "en")
        except NoEvidenceError as error:
            self._errors[window] = error
            return False
        return True

    def _transcribe_windows(
        self, windows: list[SpeechWindow], transcriber: Transcriber, progress: ProgressCallback
    ) -> None:
        completed_count = 0
        for track_path in dict.fromkeys(window.run.clip.track_path for window in windows):
            track_transcriber = TrackTranscriber(self._audio, self._tracks, track_path, transcriber)
            track_windows = (
                window for window in windows if window.run.clip.track_path == track_path
            )
            for batch in batched(track_windows, _OPTIONS.batch_size):
                progress("Transcribing", completed_count, len(windows))
                results = track_transcriber.transcribe_windows(batch)
                for window, parts in zip(batch, results, strict=True):
                    self._align_parts(window, parts)
                completed_count += len(batch)
                progress("Transcribing", completed_count, len(windows))

    def _align_parts(self, window: SpeechWindow, parts: list[TranscribedPart]) -> None:
        self._parts[window] = []
        for part in parts:
            alignment = None
            try:
                alignment = self._align_part(part)
            except NoEvidenceError as error:
                self._errors[window] = error
            self._parts[window].append((part, alignment))

    def _align_part(self, part: TranscribedPart) -> AudioAlignment | None:
        """Return None if `part` has no words. Raises `NoEvidenceError` if they are unusable."""
        if not part.language:
            raise NoEvidenceError(
                f"Whisper does not know the language '{part.run.clip.language}'. Supply a transcript."
            )
        language = part.language
        try:
            lines = build_pronounced_lines([Cue(part.text)], language)
        except NoEvidenceError:  # Whisper may write another script than that of its language token
            language, _ = classify_language(part.text)
            lines = build_pronounced_lines([Cue(part.text)], language)
        if not lines:
            return None
        is_trusted = (
            get_base_language(language) not in LANGUAGES
            and part.mean_log_probability > _OPTIONS.min_trusted_log_probability
        )
        transcript = TranscriptSource(
            lines,
            language,
            "clips",
            (part.run.clip,),
            False,
            is_transcribed=True,
            is_trusted=is_trusted,
        )
        return align_to_audio(transcript, [ConcatenatedAudio.from_source(part.run)], self._audio)

    def _record_error(self, windows: Sequence[SpeechWindow], error: OtioVfaError) -> None:
        self._errors |= {window: error for window in windows if window not in self._parts}


def _iter_uses(speech: RecordedSpeech, run: ClipRun) -> Iterator[tuple[UnscriptedSpeech, ClipRun]]:
    """Yield each use of `speech` that plays some of `run`, with the part that it plays."""
    for use in speech.uses:
        if use.run.source_range.overlaps(run.source_range):
            yield use, use.run.trim_to_source(run.source_range)


def _copy_alignment(alignment: AudioAlignment, window: ClipRun, run: ClipRun) -> AudioAlignment:
    if run == window:
        return alignment
    transcript = replace(
        alignment.transcript, clips=(run.clip,), is_excerpt=run.source_range != window.source_range
    )
    lines = [
        replace(line, transcript=transcript) for line in copy_lines(alignment.lines, window, run)
    ]
    track_path = run.clip.track_path
    return AudioAlignment(
        transcript, lines, {track_path: alignment.aligned_indices}, [(track_path, run.span)]
    )
