"""The audio and video that word alignment needs, in addition to what plays and what sync reads."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain
from typing import cast

from otio_vfa.core.edit_list import ClipRange, EditList, TrackPath
from otio_vfa.core.interval import Interval, merge_intervals
from otio_vfa.core.interval_index import build_audio_track_indexes, build_visible_video_index
from otio_vfa.core.media_ranges import AudioRange, get_recording
from otio_vfa.core.settings import WordSource
from otio_vfa.dialogue.tracks import get_dialogue_track_paths
from otio_vfa.features.tracks import get_frame_times
from otio_vfa.words import confidence
from otio_vfa.words.clip_runs import ClipRun
from otio_vfa.words.concatenation import AudioConcatenator
from otio_vfa.words.lip_alignment import LipAlignmentOptions, find_silences, select_dialogue
from otio_vfa.words.transcript_search import TranscriptSearch
from otio_vfa.words.transcript_sources import TranscriptSource
from otio_vfa.words.transcription_windows import WindowOptions


@dataclass(frozen=True)
class PrefetchOptions:
    max_clip_seconds: int = 30  # a longer clip may have ranges that no result needs


_OPTIONS = PrefetchOptions()


def plan_unplayed_audio(
    edit_list: EditList, transcripts: Sequence[TranscriptSource]
) -> list[AudioRange]:
    """Return the handles and the rest of each take in which `transcripts` are searched for."""
    covered_ranges: dict[object, list[Interval[Fraction]]] = defaultdict(list)
    for clip in edit_list.audio_clips:
        covered_ranges[get_recording(clip.source)].append(ClipRun(clip, clip.time_map).source_range)
    concatenator, ranges = AudioConcatenator(build_audio_track_indexes(edit_list)), []
    for audio in chain.from_iterable(map(concatenator.concatenate, transcripts)):
        for clip, source_range in audio.source_ranges:
            gaps = source_range.subtract(covered_ranges[get_recording(clip.source)])
            covered_ranges[get_recording(clip.source)] += gaps
            source = cast(AudioRange, clip.source)
            ranges += [replace(source, start=gap.start, duration=gap.duration) for gap in gaps]
    return ranges


def plan_video_prefetch(
    edit_list: EditList, transcripts: Sequence[TranscriptSource], evidence: WordSource
) -> list[ClipRange]:
    """Return the short shots with a transcript: sync or words need them regardless of the audio."""
    visible_video = build_visible_video_index(edit_list)
    return [
        ClipRange(video_clip, span)
        for transcript in transcripts
        if transcript.scope != "timeline"
        for clip in (transcript.audio_clips if evidence == "audio" else transcript.clips)
        if clip.span.duration <= _OPTIONS.max_clip_seconds
        for span, video_clip in visible_video.clip_entries(clip.span)
        if video_clip.source.path == clip.source.path
    ]


def plan_word_video(search: TranscriptSearch) -> list[ClipRange]:
    """Return the video from which the lips may time words, including video under a cutaway."""
    if search.evidence == "audio":
        return []
    audio, tracks, evidence = search.audio, search.tracks, search.evidence
    alignments = select_dialogue(search.alignments, tracks, evidence)
    requests: list[tuple[Interval[Fraction], TrackPath | None]] = [
        (silence.time_map.span, silence.video_track_path)
        for silence in find_silences(alignments, audio, tracks, evidence)[0]
    ]
    noisy_intervals = [
        line.interval
        for alignment in alignments
        for line in alignment.lines
        if not line.has_clean_audio
    ]
    padding = Fraction(LipAlignmentOptions().max_shift_seconds)
    for start, end in [*noisy_intervals, *_iter_unscripted_for_lips(search)]:
        requests.append((Interval(Fraction(start) - padding, Fraction(end) + padding), None))
    return [
        ClipRange(clip, clip_span)
        for span, video_track_path in requests
        for track_path in ([video_track_path] if video_track_path else audio.video_tracks)
        for clip_span, clip in audio.video_tracks[track_path].clip_entries(span)
    ]


def _iter_unscripted_for_lips(search: TranscriptSearch) -> Iterator[Interval[float]]:
    """Yield the speech whose words, once transcribed, the audio will not time alone."""
    track_paths, calibration = (
        get_dialogue_track_paths(search.tracks),
        search.audio.calibration.acoustic,
    )
    for speech in (
        speech for speech in search.unscripted if speech.run.clip.track_path in track_paths
    ):
        if search.evidence == "lips":
            yield from merge_intervals(speech.phrases, WindowOptions().max_pause_seconds)
            continue
        track = search.audio.get_audio(speech.run.clip.track_path, speech.run.span)
        for phrase in speech.phrases:
            if not confidence.is_clean_speech(
                track.sample_log_likelihood_ratios(get_frame_times(*phrase)), calibration
            ):
                yield phrase
