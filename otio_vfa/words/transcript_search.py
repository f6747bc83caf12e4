"""Aligning the user's transcripts to the audio. The result determines the video to extract."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from otio_vfa.core.edit_list import EditList, TrackPath
from otio_vfa.core.interval import measure_set_overlap
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.settings import WordSource
from otio_vfa.dialogue.tracks import TrackInfo, Tracks
from otio_vfa.features.store import FeatureStore
from otio_vfa.words.audio_alignment import AudioAlignment, align_to_audio
from otio_vfa.words.concatenation import AudioConcatenator
from otio_vfa.words.repeats import copy_to_repeats
from otio_vfa.words.transcript_sources import TranscriptSource
from otio_vfa.words.unscripted import UnscriptedSpeech, find_unscripted_speech


@dataclass(frozen=True)
class TranscriptSearchOptions:
    # A text that matches both the original and a dub is dropped from the one whose speech it covers
    # less than this fraction as well as the other's.
    min_relative_coverage: float = 0.5


_OPTIONS = TranscriptSearchOptions()


@dataclass(frozen=True)
class TranscriptSearch:
    """Its results are computed on first use, so that the search can overlap video extraction."""

    transcripts: Sequence[TranscriptSource]
    audio: FeatureStore
    tracks: Tracks
    evidence: WordSource
    progress: ProgressCallback

    @cached_property
    def alignments(self) -> list[AudioAlignment]:
        """One alignment for each transcript, on the tracks that speak it."""
        alignments = []
        for transcript in self.transcripts:
            alignment = align_to_audio(
                transcript, self._concatenator.concatenate(transcript), self.audio
            )
            alignments.append(_drop_other_version(alignment, self.tracks))
            self.progress("Timing words", len(alignments), len(self.transcripts))
        if self.evidence == "lips":  # a transcript is aligned only to the video that it applies to
            return alignments
        return copy_to_repeats(alignments, self._concatenator.runs_by_track)

    @cached_property
    def unscripted(self) -> list[UnscriptedSpeech]:
        """The speech that no transcript covers."""
        return list(
            find_unscripted_speech(
                self._concatenator.runs_by_track, self.alignments, self.audio, self.tracks
            )
        )

    @cached_property
    def _concatenator(self) -> AudioConcatenator:
        return AudioConcatenator(self.audio.audio_tracks)


def get_transcript_languages(
    edit_list: EditList, transcripts: Sequence[TranscriptSource]
) -> dict[TrackPath, str]:
    """Return the language of each audio track that is the only track of one of `transcripts`."""
    tracks_by_file: dict[Path, set[TrackPath]] = defaultdict(set)
    for clip in edit_list.audio_clips:
        tracks_by_file[clip.source.path].add(clip.track_path)
    languages: dict[TrackPath, str] = {}
    for transcript in transcripts:
        track_paths = {clip.track_path for clip in transcript.audio_clips}
        track_paths = track_paths or {
            track_path
            for clip in transcript.video_clips
            for track_path in tracks_by_file[clip.source.path]
        }
        if len(track_paths) == 1:
            languages.setdefault(track_paths.pop(), transcript.language)
    return languages


def _drop_other_version(alignment: AudioAlignment, tracks: Tracks) -> AudioAlignment:
    """Remove a dub's text from the original, or the reverse: any text has a few false matches."""
    track_paths = {track_path for track_path, _ in alignment.searched_ranges}
    dubs = {track_path for track_path in track_paths if tracks[track_path].is_dub}
    if not (dubs and (originals := track_paths - dubs)):
        return alignment
    dub_coverage, original_coverage = (
        _measure_coverage(alignment, [tracks[track_path] for track_path in group])
        for group in (dubs, originals)
    )
    if dub_coverage is None or original_coverage is None:
        return alignment
    if original_coverage < _OPTIONS.min_relative_coverage * dub_coverage:
        return _filter_alignment(
            alignment, dubs, keep_video=alignment.transcript.scope != "timeline"
        )
    if dub_coverage < _OPTIONS.min_relative_coverage * original_coverage:
        return _filter_alignment(alignment, originals, keep_video=True)
    return alignment


def _measure_coverage(alignment: AudioAlignment, tracks: Sequence[TrackInfo]) -> float | None:
    """Return the largest fraction of a track's searched speech that the text covers, if any speaks."""
    fractions = []
    for track in tracks:
        track_alignment = alignment.select_tracks([track.track_path])
        speech = [
            phrase
            for _, span in track_alignment.searched_ranges
            for phrase in track.get_phrases(span)
        ]
        if speech:
            aligned = (phrase for line in track_alignment.lines for phrase in line.phrases)
            fractions.append(
                measure_set_overlap(aligned, speech) / sum(end - start for start, end in speech)
            )
    return max(fractions, default=None)


def _filter_alignment(
    alignment: AudioAlignment, track_paths: Collection[TrackPath], keep_video: bool
) -> AudioAlignment:
    alignment, clips = alignment.select_tracks(track_paths), alignment.transcript.clips
    selected_clips = tuple(
        clip for clip in clips if (keep_video if clip.is_video else clip.track_path in track_paths)
    )
    transcript = replace(alignment.transcript, clips=selected_clips or clips)
    lines = [replace(line, transcript=transcript) for line in alignment.lines]
    return replace(alignment, transcript=transcript, lines=lines)
