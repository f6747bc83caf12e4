"""Selecting the intervals and faces for lip alignment: in silences, and for lines in noisy audio."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import cast

from otio_vfa.core.edit_list import TimeMap, TrackPath
from otio_vfa.core.interval import Interval
from otio_vfa.core.settings import WordSource
from otio_vfa.dialogue.map import DialogueMap
from otio_vfa.dialogue.tracks import Tracks, get_dialogue_track_paths
from otio_vfa.features.models import Models
from otio_vfa.features.store import FeatureStore
from otio_vfa.words.aligned_spans import AlignedSpan
from otio_vfa.words.audio_alignment import AudioAlignment
from otio_vfa.words.concatenation import AudioConcatenator
from otio_vfa.words.lip_decoding import LipDecoder, PublishedDecoder
from otio_vfa.words.silences import Silence, SpeechActivity, iter_silences


@dataclass(frozen=True)
class LipAlignmentOptions:
    max_shift_seconds: float = 1.0  # by which the lips may move the ends of a noisy line
    audio_padding_seconds: float = 0.3  # of audio on each side of such a line


def get_published_decoder(models: Models) -> PublishedDecoder | None:
    """Return the paper's decoder if the lip model was trained for it. It loads torch on first use."""
    if models.lip_header.config["duration_priors"]:
        return None
    return lambda embeddings, words: models.lip_reader.align_as_published(embeddings, words)


def select_dialogue(
    alignments: Sequence[AudioAlignment], tracks: Tracks, evidence: WordSource
) -> list[AudioAlignment]:
    """Return the alignments that may supply the timeline's words, without any lines on dubs.

    If `evidence` is "lips", their audio timings are removed.
    """
    track_paths, selected = get_dialogue_track_paths(tracks), []
    for alignment in (alignment.select_tracks(track_paths) for alignment in alignments):
        transcript = alignment.transcript
        has_media = alignment.searched_ranges or transcript.video_clips
        if alignment.lines if transcript.is_transcribed else has_media:
            selected.append(
                replace(alignment, lines=[], word_indices_by_track={})
                if evidence == "lips"
                else alignment
            )
    return selected


def find_silences(
    alignments: Sequence[AudioAlignment], audio: FeatureStore, tracks: Tracks, evidence: WordSource
) -> tuple[list[Silence], SpeechActivity]:
    """Return the intervals in which only the lips can time words, and the speech that bounds them."""
    speech = SpeechActivity()
    if evidence != "lips":
        runs = AudioConcatenator(audio.audio_tracks).runs_by_track
        track_paths = get_dialogue_track_paths(tracks)
        lines = [line for alignment in alignments for line in alignment.lines]
        dialogue_runs = [run for track_path in track_paths for _, run in runs[track_path].entries]
        speech = SpeechActivity.from_lines(lines, dialogue_runs, audio, tracks)
        alignments = [
            alignment for alignment in alignments if not alignment.transcript.is_transcribed
        ]
    silences = [silence for alignment in alignments for silence in iter_silences(alignment, speech)]
    return silences, speech


@dataclass(frozen=True)
class LipAligner:
    dialogue: DialogueMap
    features: FeatureStore
    published_decoder: PublishedDecoder | None
    options: LipAlignmentOptions = field(default_factory=LipAlignmentOptions)

    def align_silence(self, silence: Silence) -> tuple[list[AlignedSpan], dict[int, str]]:
        """Return the lines that the lips speak, and by word index a reason for the others.

        There is no audio here for the dialogue map to attribute, so the text selects the face.
        """
        track_paths = (
            [silence.video_track_path] if silence.video_track_path else self.features.video_tracks
        )
        faces = {
            track_path: self.features.get_track_faces(track_path, silence.time_map.span)
            for track_path in track_paths
        }
        decoder = LipDecoder(
            silence.time_map, faces, self.features.calibration, self.published_decoder
        )
        return decoder.align_lines(silence.transcript, silence.candidates, silence.is_excerpt)

    def refine_noisy_lines(self, lines: Sequence[AlignedSpan]) -> Iterator[AlignedSpan]:
        """Yield `lines`, which are ascending, with the noisy ones timed by audio and lips together."""
        previous_end, next_starts = 0.0, [*(line.start for line in lines[1:]), math.inf]
        for line, next_start in zip(lines, next_starts, strict=False):
            limits = Interval(min(previous_end, line.start), max(next_start, line.end))
            refined_line = line if line.has_clean_audio else self._refine_line(line, limits)
            previous_end = max(previous_end, refined_line.end)
            yield refined_line

    def _refine_line(self, line: AlignedSpan, limits: Interval[float]) -> AlignedSpan:
        features, track_path = self.features, cast(TrackPath, line.track_path)
        shift, padding = self.options.max_shift_seconds, self.options.audio_padding_seconds
        clips = [
            clip
            for _, clip in features.audio_tracks[track_path].find_overlapping(line.start, line.end)
        ]
        span = Interval.from_seconds(
            max(line.start - shift, limits.start), min(line.end + shift, limits.end)
        )
        span &= Interval(clips[0].span.start, clips[-1].span.end)
        lips = self.dialogue.get_speaker_lips(features, track_path, line.interval, span)
        if not lips.entries:
            return line
        time_map = TimeMap(span, Fraction(0), clips[0].time_map.speed)
        faces = {lips.entries[0][1].clip.track_path: [lips]}
        audio = features.get_audio(
            track_path, Interval.from_seconds(line.start - padding, line.end + padding)
        )
        decoder = LipDecoder(time_map, faces, features.calibration, self.published_decoder)
        return decoder.realign_audiovisual(line, audio)
