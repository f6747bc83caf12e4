"""The words of a timeline, from texts that are aligned to its audio, and from the lips."""

from dataclasses import dataclass

from otio_vfa.core.dub_text import DubText
from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.results import TimedLine, UntimedLine
from otio_vfa.core.settings import WordSource
from otio_vfa.dialogue.map import DialogueMap
from otio_vfa.dialogue.tracks import get_dialogue_track_paths
from otio_vfa.features.store import FeatureStore
from otio_vfa.words.aligned_spans import AlignedSpan
from otio_vfa.words.aligned_texts import AlignedTexts
from otio_vfa.words.dub_scripts import build_dub_text
from otio_vfa.words.duplicates import remove_duplicates
from otio_vfa.words.lip_alignment import LipAligner, find_silences, select_dialogue
from otio_vfa.words.lip_decoding import PublishedDecoder
from otio_vfa.words.transcript_sources import TranscriptSource
from otio_vfa.words.unscripted import iter_reported_intervals
from otio_vfa.words.untimed import WordStatusTracker, find_missing_lines


@dataclass(frozen=True)
class AlignedWords:
    """Times are timeline seconds. An untimed line is paired with its expected time."""

    lines: list[AlignedSpan]  # the timeline's dialogue, each word once
    untimed: dict[TranscriptSource, list[tuple[float, UntimedLine]]]
    unscripted: list[tuple[TrackPath, float, float]]
    track_lines: dict[TrackPath, list[TimedLine]]  # all lines of each audio track, dubs included
    missing_lines: dict[
        TrackPath, list[tuple[float, str]]
    ]  # of the transcript that is for that track, unless `dub_texts` has it
    dub_texts: dict[TrackPath, DubText]


def align_words(
    dialogue: DialogueMap,
    features: FeatureStore,
    texts: AlignedTexts,
    evidence: WordSource,
    published_decoder: PublishedDecoder | None,
    progress: ProgressCallback,
) -> AlignedWords:
    """Time each word of `texts` once, by audio or lips as `evidence` allows, or give a reason."""
    track_paths = get_dialogue_track_paths(dialogue.tracks)
    alignments = select_dialogue(texts.alignments, dialogue.tracks, evidence)
    trackers = {
        alignment.transcript: WordStatusTracker(alignment, uses_audio=evidence != "lips")
        for alignment in alignments
    }
    audio_lines = [line for alignment in alignments for line in alignment.lines]
    lines, suppressed = remove_duplicates(audio_lines, track_paths, features)
    if evidence != "audio":
        lip_aligner = LipAligner(dialogue, features, published_decoder)
        lines = list(lip_aligner.refine_noisy_lines(lines))
        silences, speech_activity = find_silences(alignments, features, dialogue.tracks, evidence)
        for completed_count, silence in enumerate(silences, 1):
            lip_lines, reasons = lip_aligner.align_silence(silence)
            lines += trackers[silence.transcript].add_lip_lines(lip_lines, reasons, speech_activity)
            progress("Reading lips", completed_count, len(silences))
        lines, suppressed_by_lips = remove_duplicates(lines, track_paths, features)
        suppressed += suppressed_by_lips
    for line in suppressed:
        trackers[line.transcript].mark_suppressed(line)
    unscripted = [
        speech for speech in texts.unscripted if speech.run.clip.track_path in track_paths
    ]
    user_alignments = [
        alignment for alignment in texts.alignments if not alignment.transcript.is_transcribed
    ]
    track_spans = {path: _get_track_spans(texts, path, features) for path in dialogue.tracks}
    dub_texts = {
        track_path: build_dub_text(track, track_spans[track_path], user_alignments, dialogue.tracks)
        for track_path, track in dialogue.tracks.items()
        if track.is_dub
    }
    scripted_dubs = {
        track_path
        for track_path, text in dub_texts.items()
        if any(sentence.script for sentence in text.sentences)
    }
    return AlignedWords(
        lines,
        untimed={
            transcript: list(tracker.iter_untimed_lines())
            for transcript, tracker in trackers.items()
        },
        unscripted=[] if evidence == "lips" else list(iter_reported_intervals(unscripted, lines)),
        track_lines={
            track_path: [span.timed_line for span in spans]
            for track_path, spans in track_spans.items()
        },
        missing_lines={
            track_path: missing_lines
            for track_path, missing_lines in find_missing_lines(
                user_alignments, track_paths
            ).items()
            if track_path not in scripted_dubs
        },
        dub_texts=dub_texts,
    )


def _get_track_spans(
    texts: AlignedTexts, track_path: TrackPath, features: FeatureStore
) -> list[AlignedSpan]:
    lines = [
        line
        for alignment in texts.alignments
        for line in alignment.lines
        if line.track_path == track_path
    ]
    return remove_duplicates(lines, [track_path], features)[0]
