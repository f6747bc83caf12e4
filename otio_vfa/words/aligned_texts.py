"""Transcription and external alignment. They need no video, so they overlap video extraction."""

from collections.abc import Sequence
from dataclasses import dataclass

from otio_vfa.core.errors import OtioVfaError
from otio_vfa.engines.utterance import ExternalAligner
from otio_vfa.features.transcriber import Transcriber
from otio_vfa.words.audio_alignment import AudioAlignment
from otio_vfa.words.external_aligners import refine_alignments
from otio_vfa.words.transcript_search import TranscriptSearch
from otio_vfa.words.transcription import transcribe_speech
from otio_vfa.words.unscripted import UnscriptedSpeech, find_untranscribed_speech


@dataclass(frozen=True)
class AlignedTexts:
    """The user's transcripts and Whisper's, aligned to the audio of every track."""

    alignments: Sequence[AudioAlignment]
    unscripted: Sequence[UnscriptedSpeech]  # the speech that the user's transcripts lack
    errors: dict[int, OtioVfaError]  # by clip index, why its speech was not transcribed


def finalize_texts(
    search: TranscriptSearch,
    transcriber: Transcriber,
    aligner: ExternalAligner | None,
) -> AlignedTexts:
    """Transcribe the unscripted speech of `search`, and realign all lines with any `aligner`."""
    transcription = transcribe_speech(search, transcriber, search.progress)
    alignments = [*search.alignments, *transcription.alignments]
    if aligner:
        alignments = refine_alignments(alignments, aligner, search.audio)
    untranscribed = find_untranscribed_speech(search.unscripted, alignments)
    unscripted = [*search.unscripted, *(() if transcription.errors else untranscribed)]
    return AlignedTexts(alignments, unscripted, transcription.errors)
