"""Assignment of timed lines to the clips that play them, with a reason for each other clip."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

from otio_vfa.core.edit_list import EditList, MediaClip, TrackPath, format_track_id
from otio_vfa.core.errors import OtioVfaError
from otio_vfa.core.identity import CUE_OPTIONS, assign_line_ids
from otio_vfa.core.interval import Interval, merge_intervals
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.reasons import Reason, ReasonCode
from otio_vfa.core.results import ClipResult, TimedLine, UntimedLine
from otio_vfa.core.timings import TimedPhone, TimedWord
from otio_vfa.features.store import FeatureStore
from otio_vfa.words.aligned_spans import AlignedSpan, get_midpoint
from otio_vfa.words.clip_runs import merge_into_runs
from otio_vfa.words.transcript_sources import TranscriptSource


class WordAssigner:
    """Collects a timeline's words by clip. `errors` are keyed by clip index."""

    def __init__(
        self, edit: EditList, features: FeatureStore, errors: dict[int, OtioVfaError]
    ) -> None:
        self._edit, self._features, self._errors = edit, features, errors
        self._lines: dict[MediaClip, list[TimedLine]] = defaultdict(list)
        self._untimed: dict[MediaClip, list[UntimedLine]] = defaultdict(list)
        self._unscripted: dict[MediaClip, list[Interval[float]]] = defaultdict(list)
        self._track_lines: dict[MediaClip, list[TimedLine]] = defaultdict(list)
        self._word_intervals: list[Interval[float]] = []
        self._audible_lines: list[tuple[TimedLine, TrackPath, list[MediaClip | None]]] = []
        self._video_tracks: list[IntervalIndex[MediaClip]] = []
        self._runs: dict[
            MediaClip, Interval[Fraction]
        ] = {}  # each clip's extent, across razor cuts
        for clips in (edit.video_clips, edit.audio_clips):
            for layer in {clip.track_path for clip in clips}:
                track = IntervalIndex(
                    (clip.span, clip) for clip in clips if clip.track_path == layer
                )
                self._video_tracks += [track] if clips is edit.video_clips else []
                for run in merge_into_runs(clip for _, clip in track.entries):
                    self._runs |= {clip: run.span for _, clip in track.clip_entries(run.span)}

    def add_lines(self, spans: Iterable[AlignedSpan]) -> list[TimedLine]:
        """Give all of a timeline's `spans` their IDs, and divide them among the clips.

        Returns:
            The undivided lines, in timeline time and playing order.
        """
        spans = sorted(spans, key=lambda span: span.start)
        lines = assign_line_ids([span.timed_line for span in spans], _get_line_keys(spans))
        for span, line in zip(spans, lines, strict=True):
            if span.track_path:
                line = replace(line, track_id=format_track_id(span.track_path))
            source_clips = span.transcript.clips if span.transcript.scope == "clips" else ()
            clips = [
                self._select_clip(
                    get_midpoint(word), span.track_path, source_clips, span.video_track_path
                )
                for word in line.words
            ]
            for clip, part in _split_line(line, clips):
                self._lines[clip].append(part)
            self._word_intervals.append(Interval(line.start, line.end))
            if span.track_path:
                self._audible_lines.append((line, span.track_path, clips))
        return lines

    def add_track_lines(self, track_path: TrackPath, lines: list[TimedLine]) -> None:
        """Store all `lines` of a track on its clips, unless `add_lines` got as many of its words."""
        dialogue_lines = (line for line, path, _ in self._audible_lines if path == track_path)
        if _count_words(lines) <= _count_words(dialogue_lines):
            return
        track = self._features.audio_tracks[track_path]
        for line in assign_line_ids(lines, [(index, 0) for index in range(len(lines))]):
            clips = [track.get_item_at(get_midpoint(word)) for word in line.words]
            compact_line = replace(line, words=tuple(map(_merge_phones, line.words)))
            for clip, part in _split_line(compact_line, clips):
                self._track_lines[clip].append(part)

    def add_untimed(
        self, passage: TranscriptSource, untimed: Iterable[tuple[float, UntimedLine]]
    ) -> None:
        """Add each of `untimed` to the clip of `passage` that is nearest to its expected time."""
        clips = passage.clips  # video clips come first, so they win a tie
        starts, ends = (
            np.array([(clip.span.start, clip.span.end) for clip in clips], float).reshape(-1, 2).T
        )
        for expected_time, line in untimed if clips else ():
            nearest_index = int(
                np.maximum(starts - expected_time, expected_time - ends).clip(0).argmin()
            )
            clip = clips[nearest_index]
            if passage.scope == "timeline" or not clip.is_video:
                time = min(max(expected_time, starts[nearest_index]), ends[nearest_index] - 1e-3)
                clip = self._select_clip(time, None if clip.is_video else clip.track_path) or clip
            self._untimed[clip].append(line)

    def add_unscripted(self, layer: TrackPath, start: float, end: float) -> None:
        """Add speech that has no text, from `start` to `end` in timeline seconds on track `layer`."""
        span, tracks = (
            Interval.from_seconds(start, end),
            [*self._video_tracks, self._features.audio_tracks[layer]],
        )
        parts = (part for track in tracks for part, _ in track.clip_entries(span))
        for part_start, part_end in pairwise(
            sorted({boundary for part in parts for boundary in (part.start, part.end)})
        ):
            if clip := self._select_clip(float(part_start + part_end) / 2, layer):
                times = (
                    float(clip.time_map.to_source_time(part_start)),
                    float(clip.time_map.to_source_time(part_end)),
                )
                self._unscripted[clip].append(Interval(*times))

    def build_results(self) -> dict[int, ClipResult]:
        """Return each clip's result in source time, by clip index."""
        clips = [*self._edit.video_clips, *self._edit.audio_clips]
        word_intervals = IntervalIndex(
            (Interval.from_seconds(*interval), interval)
            for interval in merge_intervals(self._word_intervals, 0)
        )
        clip_results = {
            clip: self._build_result(clip, bool(word_intervals.clip_entries(clip.span)))
            for clip in clips
        }
        for audio_clip, fallback_lines in self._collect_fallback_lines().items():
            clip_results[audio_clip] = replace(
                clip_results[audio_clip] or ClipResult("ok"), spare=tuple(fallback_lines)
            )
        for audio_clip, lines in self._track_lines.items():
            result = clip_results[audio_clip]
            if not result or result.reason_code is ReasonCode.NO_TEXT:
                result = ClipResult("ok")
            clip_results[audio_clip] = replace(result, track_lines=tuple(lines))
        return {clip.index: result for clip, result in clip_results.items() if result}

    def _collect_fallback_lines(self) -> dict[MediaClip, list[TimedLine]]:
        """Return each audio clip's copy of the words on cutaways, which an editor may remove."""
        word_counts: dict[tuple[TrackPath, Interval[Fraction]], Counter[Path]] = defaultdict(
            Counter
        )
        lines = []
        for line, layer, word_clips in self._audible_lines:
            audio_clips = [
                self._features.audio_tracks[layer].get_item_at(get_midpoint(word))
                for word in line.words
            ]
            lines.append((line, list(zip(audio_clips, word_clips, strict=True))))
            for audio_clip, word_clip in lines[-1][1]:
                if audio_clip and word_clip and word_clip.is_video:
                    word_counts[layer, self._runs[audio_clip]][word_clip.source.path] += 1

        def is_cutaway(word_clip: MediaClip, audio_clip: MediaClip) -> bool:
            counts = word_counts[audio_clip.track_path, self._runs[audio_clip]]
            ((main_path, main_word_count),) = counts.most_common(1)
            if audio_clip.source.path in counts:
                return word_clip.source.path != audio_clip.source.path
            return (
                word_clip.source.path != main_path and 2 * main_word_count > counts.total()
            )  # a mix has no main video

        fallback_lines = defaultdict(list)
        for line, pairs in lines:
            fallback_clips = [
                audio_clip
                if audio_clip
                and word_clip
                and word_clip.is_video
                and is_cutaway(word_clip, audio_clip)
                else None
                for audio_clip, word_clip in pairs
            ]
            for audio_clip, part in _split_line(line, fallback_clips):
                fallback_lines[audio_clip].append(part)
        return fallback_lines

    def _select_clip(
        self,
        time: float,
        layer: TrackPath | None,
        source_clips: tuple[MediaClip, ...] = (),
        face_layer: TrackPath | None = None,
    ) -> MediaClip | None:
        """Return the video clip that belongs with the audio at `time`, or else the audio clip."""
        audio_clip = self._features.audio_tracks[layer].get_item_at(time) if layer else None

        def get_priority(video_clip: MediaClip) -> tuple:
            run = self._runs[video_clip]
            return (
                video_clip.track_path == face_layer or video_clip in source_clips,
                bool(audio_clip and audio_clip.source.path == video_clip.source.path),
                video_clip.is_opaque,
                (run & self._runs[audio_clip] if audio_clip else run).duration,
                video_clip.track_path,
            )

        video_clips = [
            video_clip for track in self._video_tracks if (video_clip := track.get_item_at(time))
        ]
        return (
            max(video_clips, key=get_priority)
            if len(video_clips) > 1
            else next(iter(video_clips), audio_clip)
        )

    def _build_result(self, clip: MediaClip, has_overlapping_words: bool) -> ClipResult | None:
        result = ClipResult(
            "ok",
            lines=tuple(sorted(self._lines[clip], key=lambda line: line.start)),
            untimed=tuple(self._untimed[clip]),
            unscripted=tuple(merge_intervals(self._unscripted[clip], 1e-6)),
        )
        error = self._get_error(clip)
        if not error and not result.lines and not result.untimed and clip.is_video:
            error = next(filter(None, map(self._get_error, self._find_audio_clips(clip))), None)
        if error and (not result.lines or ClipResult.from_error(error).status == "failed"):
            return replace(ClipResult.from_error(error), lines=result.lines, untimed=result.untimed)
        if result.lines:
            return result
        reason = self._get_skip_reason(clip, result, has_overlapping_words)
        return replace(result, status="skipped", reason=reason) if reason else None

    def _get_error(self, clip: MediaClip) -> OtioVfaError | None:
        return self._features.get_error(clip) or self._errors.get(clip.index)

    def _find_audio_clips(self, clip: MediaClip) -> list[MediaClip]:
        tracks = self._features.audio_tracks.values()
        return [audio_clip for track in tracks for _, audio_clip in track.clip_entries(clip.span)]

    def _get_skip_reason(
        self, clip: MediaClip, result: ClipResult, has_overlapping_words: bool
    ) -> Reason | None:
        if has_overlapping_words and clip.is_video:
            return Reason(
                ReasonCode.WORDS_ON_OTHER_CLIP,
                "The words that are said meanwhile are on the clip that goes with their sound.",
            )
        for line in result.untimed:
            if line.reason_code is not ReasonCode.TRIMMED:
                remedy = "Check the transcript, its language and the clip's media."
                return Reason(ReasonCode.TEXT_UNTIMED, f"The text {line.reason}. {remedy}")
        if result.unscripted:
            return Reason(
                ReasonCode.SPEECH_UNSCRIPTED,
                "Its speech is not in the text, and could not be transcribed. Add the line.",
            )
        if result.untimed:
            return Reason(
                ReasonCode.TEXT_TRIMMED,
                "None of the text is said in the part of the take that this clip uses.",
            )
        if clip.is_video:
            return Reason(
                ReasonCode.NO_TEXT,
                "There is no text for this clip, and no words were found in the sound under it. "
                "Put a transcript in its metadata, in a .txt beside the media, or in --transcript.",
            )
        if any(track.clip_entries(clip.span) for track in self._video_tracks):
            return None
        return Reason(
            ReasonCode.NO_TEXT,
            "No words were found in the sound. Give it a transcript if it has any.",
        )


def _count_words(lines: Iterable[TimedLine]) -> int:
    return sum(len(line.words) for line in lines)


def _merge_phones(word: TimedWord) -> TimedWord:
    """Return `word` with one phone for all of its own. Subtitles need no more, and it saves space."""
    ipa = "".join(phone.ipa for phone in word.phones)
    return replace(word, phones=(TimedPhone(ipa, word.start, word.end),))


def _get_line_keys(spans: list[AlignedSpan]) -> list[tuple[int, int]]:
    """Return a key for the cue and one for the sentence of each of `spans`, which are in order.

    Text that plays again, as in a second take, is another cue. So is the rest of a sentence
    after its speaker changes.
    """
    latest_spans: dict[tuple[TranscriptSource, str | int], tuple[AlignedSpan, int]] = {}
    keys, cue_speakers = [], dict[int, str]()
    for index, span in enumerate(spans):
        sentence_index = span.transcript.index.word_positions[span.start_index][0]
        text_key = span.transcript, span.timed_line.cue or sentence_index
        previous, cue_key = latest_spans.get(text_key, (span, index))
        pause = span.start - previous.end
        if span.start_index < previous.word_indices.stop or pause >= CUE_OPTIONS.max_pause_seconds:
            cue_key = index
        if span.speaker and cue_speakers.setdefault(cue_key, span.speaker) != span.speaker:
            cue_key, cue_speakers[index] = index, span.speaker
        latest_spans[text_key] = span, cue_key
        keys.append((cue_key, sentence_index))
    return keys


def _split_line(
    line: TimedLine, clips: list[MediaClip | None]
) -> Iterator[tuple[MediaClip, TimedLine]]:
    """Yield the parts of `line` for `clips`, which has one item per word, in source time."""
    word_index = line.word_index
    for clip, pairs in groupby(zip(clips, line.words, strict=True), lambda pair: pair[0]):
        words = [word for _, word in pairs]
        if clip:
            shift, scale = float(clip.time_map.to_source_time(0)), float(clip.time_map.speed)
            source_words = tuple(word.shift_times(shift, scale) for word in words)
            yield clip, replace(line, words=source_words, word_index=word_index)
        word_index += len(words)
