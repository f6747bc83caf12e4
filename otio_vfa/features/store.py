"""The features of one edit list, loaded from disk on demand."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from itertools import pairwise
from typing import Self, cast

from otio_vfa.alignment.calibration import Calibration
from otio_vfa.core.edit_list import EditList, MediaClip, TrackPath
from otio_vfa.core.errors import MediaError, NoEvidenceError, OtioVfaError
from otio_vfa.core.interval import Interval
from otio_vfa.core.interval_index import (
    IntervalIndex,
    build_audio_track_indexes,
    build_visible_video_index,
)
from otio_vfa.core.media_ranges import AudioRange, MediaRange, get_recording
from otio_vfa.core.rates import VIDEO_FRAME_RATE
from otio_vfa.faces import landmarks
from otio_vfa.features.language_scores import LanguageScores
from otio_vfa.features.records import (
    AudioFeatures,
    FaceFeatures,
    Features,
    PreviewFile,
    VideoFeatures,
)
from otio_vfa.features.tracks import AudioTrack, LipTrack, TrackSegment


@dataclass(frozen=True)
class FeatureChunk:
    """The features of at most 40 s of one file. Its arrays may extend beyond `span` on both sides."""

    span: Interval[Fraction]
    origin: Fraction  # the time of the arrays' first frame
    load: Callable[[], Features]  # waits for the worker, and raises what the worker raised
    load_preview: Callable[[], PreviewFile | None] = lambda: None
    # The same audio as a `PauseRange`. It is rarely needed, so it is extracted on its first use.
    load_pauses: Callable[[], Features] | None = None
    # Extracts `span` again, without the media outside its clip. None if the arrays have none.
    extract_within_clip: "Callable[[], FeatureChunk] | None" = None

    def load_audio(self) -> AudioFeatures:
        return cast(AudioFeatures, self.load())

    def load_video(self) -> VideoFeatures:
        return cast(VideoFeatures, self.load())

    def load_face(self, index: int) -> FaceFeatures:
        return self.load_video().faces[index]

    def get_error(self) -> OtioVfaError | None:
        try:
            self.load()
        except (MediaError, NoEvidenceError) as error:
            return error
        return None

    def isolate_if_failed(self) -> "FeatureChunk":
        """Wait for the extraction, and repeat it if media outside the clip may have failed it."""
        return self.extract_within_clip() if self.extract_within_clip and self.get_error() else self


@dataclass(frozen=True)
class ChunkIndex:
    """The result of an extraction request."""

    by_clip: Mapping[MediaClip, list[FeatureChunk]]  # in timeline time
    # Audio that no clip plays, such as handles, in source time. The keys are from `get_recording`.
    by_recording: Mapping[MediaRange, list[FeatureChunk]] = field(default_factory=dict)


_NO_CHUNKS: IntervalIndex[FeatureChunk] = IntervalIndex([])


class FeatureStore:
    """A range that was not requested has no features. Only pauses and retries start work."""

    def __init__(self, edit_list: EditList, chunks: ChunkIndex, calibration: Calibration) -> None:
        self.visible, self.audio_tracks = (
            build_visible_video_index(edit_list),
            build_audio_track_indexes(edit_list),
        )
        self.video_tracks = _index_video_tracks(edit_list)
        self.calibration = calibration
        self._clip_chunks = {
            clip: IntervalIndex((chunk.span, chunk) for chunk in clip_chunks)
            for clip, clip_chunks in chunks.by_clip.items()
        }
        self._unplayed_chunks = chunks.by_recording
        self._clips_by_recording: dict[MediaRange, list[MediaClip]] = defaultdict(list)
        for clip in edit_list.audio_clips:
            self._clips_by_recording[get_recording(clip.source)].append(clip)
        self._source_chunks: dict[MediaRange, IntervalIndex[FeatureChunk]] = {}
        self._errors: dict[MediaClip, OtioVfaError | None] = {}
        self._language_loaders: Mapping[TrackPath, Callable[[], LanguageScores]] = {}

    def with_video_from(self, video: "FeatureStore") -> Self:
        """Return a store of this audio and of the video features in `video`."""
        merged = copy(self)
        merged._clip_chunks = self._clip_chunks | video._clip_chunks
        merged._errors = {clip: error for clip, error in self._errors.items() if not clip.is_video}
        return merged

    def with_visible(self, visible: IntervalIndex[MediaClip]) -> Self:
        """Return a view of the same features in which the visible video is `visible`."""
        view = copy(self)
        view.visible = visible
        return view

    def with_languages(self, loaders: Mapping[TrackPath, Callable[[], LanguageScores]]) -> Self:
        """Return a view of the same features with the language scores that `loaders` wait for."""
        view = copy(self)
        view._language_loaders = loaders
        return view

    def get_language_scores(self, track_path: TrackPath) -> LanguageScores:
        """Wait for the language scores of `track_path`, which are empty if none were requested."""
        load = self._language_loaders.get(track_path)
        return load() if load else LanguageScores()

    def has_features(self, clip: MediaClip) -> bool:
        """Return whether any range of `clip` was requested."""
        return clip in self._clip_chunks

    def get_error(self, clip: MediaClip) -> OtioVfaError | None:
        """Wait for the extraction of `clip`, and return its error, if any."""
        if clip not in self._errors:
            entries = self._clip_chunks.get(clip, _NO_CHUNKS).entries
            if any(chunk.get_error() for _, chunk in entries):
                entries = [(span, chunk.isolate_if_failed()) for span, chunk in entries]
                self._clip_chunks[clip] = IntervalIndex(entries)
            self._errors[clip] = next(
                filter(None, (chunk.get_error() for _, chunk in entries)), None
            )
        return self._errors[clip]

    def get_chunks(
        self, clip: MediaClip, span: Interval[Fraction]
    ) -> list[tuple[Interval[Fraction], FeatureChunk]]:
        """Return the chunks of `clip` within `span`, or none if its extraction failed."""
        return (
            []
            if self.get_error(clip)
            else self._clip_chunks.get(clip, _NO_CHUNKS).clip_entries(span)
        )

    def get_audio(self, track_path: TrackPath, span: Interval[Fraction]) -> AudioTrack:
        """Return the features of audio track `track_path` within `span`, in timeline time."""
        return AudioTrack(
            (
                chunk_span,
                TrackSegment(clip, float(chunk.origin), clip.time_map.speed, chunk.load_audio),
            )
            for clip_span, clip in self.audio_tracks[track_path].clip_entries(span)
            for chunk_span, chunk in self.get_chunks(clip, clip_span)
        )

    def get_pause_audio(self, track_path: TrackPath, span: Interval[Fraction]) -> AudioTrack:
        """Like `get_audio`, with ratios only in the pauses of the loudest voice."""
        return AudioTrack(
            (chunk_span, TrackSegment(clip, float(chunk.origin), clip.time_map.speed, load))
            for clip_span, clip in self.audio_tracks[track_path].clip_entries(span)
            for chunk_span, chunk in self.get_chunks(clip, clip_span)
            if (load := cast(Callable[[], AudioFeatures] | None, chunk.load_pauses))
        )

    def get_source_audio(self, clip: MediaClip, source_span: Interval[Fraction]) -> AudioTrack:
        """Return the features of the recording that `clip` plays, in source time.

        `source_span` may extend beyond the clip, into other clips' ranges and unplayed audio.
        """
        return AudioTrack(
            (chunk_span, TrackSegment(clip, float(chunk.origin), Fraction(1), chunk.load_audio))
            for chunk_span, chunk in self._get_source_chunks(clip).clip_entries(source_span)
        )

    def get_speech_sources(
        self, clip: MediaClip, source_span: Interval[Fraction]
    ) -> list[AudioRange]:
        """Split `source_span` of `clip`'s recording by the stream and channel of its speech."""
        return [
            replace(_get_speech_source(clip, chunk), start=span.start, duration=span.duration)
            for span, chunk in self._get_source_chunks(clip).clip_entries(source_span)
        ]

    def get_track_sources(
        self, track_path: TrackPath, span: Interval[Fraction]
    ) -> list[tuple[Interval[Fraction], MediaClip, AudioRange]]:
        """Split `track_path` within `span` by the stream and channel of its speech."""
        return [
            (chunk_span, clip, _get_speech_source(clip, chunk))
            for clip_span, clip in self.audio_tracks[track_path].clip_entries(span)
            for chunk_span, chunk in self.get_chunks(clip, clip_span)
        ]

    def get_faces(
        self, span: Interval[Fraction], video_clip: MediaClip | None = None
    ) -> list[LipTrack]:
        """Return the faces of `video_clip`, or of the visible video, in the fewest tracks."""
        clips = (
            [(video_clip.span & span, video_clip)]
            if video_clip
            else self.visible.clip_entries(span)
        )
        return self._pack_faces(clips)

    def get_track_faces(
        self, video_track_path: TrackPath, span: Interval[Fraction]
    ) -> list[LipTrack]:
        """Return the faces of one video track, including those that a higher track hides."""
        return self._pack_faces(self.video_tracks[video_track_path].clip_entries(span))

    def get_shots(self, span: Interval[Fraction]) -> list[tuple[Interval[Fraction], MediaClip]]:
        """Return the visible video within `span`, split at the cuts inside clips too."""
        shots = []
        for clip_span, clip in self.visible.clip_entries(span):
            rate = VIDEO_FRAME_RATE * clip.time_map.speed
            cuts = [
                cut
                for _, chunk in self.get_chunks(clip, clip_span)
                for cut in (chunk.origin + frame / rate for frame in chunk.load_video().cut_frames)
                if _snap_to_chunk(cut, chunk, rate) == cut < chunk.span.end
                if clip_span.start < cut < clip_span.end
            ]
            boundaries = [clip_span.start, *cuts, clip_span.end]
            shots += [(Interval(start, end), clip) for start, end in pairwise(boundaries)]
        return shots

    def _pack_faces(self, clips: list[tuple[Interval[Fraction], MediaClip]]) -> list[LipTrack]:
        faces = [
            face
            for clip_span, clip in clips
            for chunk_span, chunk in self.get_chunks(clip, clip_span)
            for face in _iter_faces(clip, chunk, chunk_span)
        ]
        tracks: list[list[tuple[Interval[Fraction], TrackSegment[FaceFeatures]]]] = []
        # Faces that appear together go left to right, so one stays in its track over a cut.
        for span, _, segment in sorted(faces, key=lambda face: (face[0].start, face[1])):
            free_tracks = (entries for entries in tracks if entries[-1][0].end <= span.start)
            if (track := next(free_tracks, None)) is None:
                tracks.append(track := [])
            track.append((span, segment))
        return [LipTrack(entries) for entries in tracks]

    def _get_source_chunks(self, clip: MediaClip) -> IntervalIndex[FeatureChunk]:
        recording = get_recording(clip.source)
        if recording not in self._source_chunks:
            unplayed = self._unplayed_chunks.get(recording, ())
            chunks = [chunk.isolate_if_failed() for chunk in unplayed]
            chunks = [chunk for chunk in chunks if not chunk.get_error()]
            chunks += [
                _to_source_time(chunk, other_clip)
                for other_clip in self._clips_by_recording[recording]
                for _, chunk in self.get_chunks(other_clip, other_clip.span)
            ]
            self._source_chunks[recording] = _remove_overlaps(chunks)
        return self._source_chunks[recording]


def _index_video_tracks(edit_list: EditList) -> dict[TrackPath, IntervalIndex[MediaClip]]:
    return {
        track_path: IntervalIndex(
            (clip.span, clip) for clip in edit_list.video_clips if clip.track_path == track_path
        )
        for track_path in sorted({clip.track_path for clip in edit_list.video_clips})
    }


def _get_speech_source(clip: MediaClip, chunk: FeatureChunk) -> AudioRange:
    source = cast(AudioRange, clip.source)
    if substitute := chunk.load_audio().substitute_channel:
        return source.select_channels(substitute[0], (substitute[1],))
    return source


def _to_source_time(chunk: FeatureChunk, clip: MediaClip) -> FeatureChunk:
    span = Interval(
        clip.time_map.to_source_time(chunk.span.start), clip.time_map.to_source_time(chunk.span.end)
    )
    return replace(chunk, span=span, origin=clip.time_map.to_source_time(chunk.origin))


def _remove_overlaps(chunks: list[FeatureChunk]) -> IntervalIndex[FeatureChunk]:
    entries: list[tuple[Interval[Fraction], FeatureChunk]] = []
    for chunk in sorted(chunks, key=lambda chunk: (chunk.span.start, -chunk.span.end)):
        start = max(chunk.span.start, entries[-1][0].end) if entries else chunk.span.start
        if start < chunk.span.end:
            entries.append((Interval(start, chunk.span.end), chunk))
    return IntervalIndex(entries)


def _iter_faces(
    clip: MediaClip, chunk: FeatureChunk, span: Interval[Fraction]
) -> Iterator[tuple[Interval[Fraction], float, TrackSegment[FaceFeatures]]]:
    """Yield each face of `chunk` within `span`, with its time span and initial x position."""
    rate = VIDEO_FRAME_RATE * clip.time_map.speed
    start_frame, end_frame = (
        float((time - chunk.origin) * rate) for time in (span.start, span.end)
    )
    for index, face in enumerate(chunk.load_video().faces):
        if face.start_frame > end_frame or face.start_frame + len(face.poses) < start_frame:
            continue
        start = chunk.origin + face.start_frame / rate
        boundaries = (
            _snap_to_chunk(time, chunk, rate) for time in (start, start + len(face.poses) / rate)
        )
        if (face_span := Interval(*boundaries) & span).duration:
            positions = face.poses[max(int((face_span.start - start) * rate), 0) :, landmarks.X]
            load = partial(chunk.load_face, index)
            segment = TrackSegment(clip, float(start), clip.time_map.speed, load)
            yield face_span, float(next(filter(None, positions), 0)), segment


def _snap_to_chunk(time: Fraction, chunk: FeatureChunk, frame_rate: Fraction) -> Fraction:
    """Move `time` to a boundary of `chunk` if no frame's midpoint lies between the two."""
    half_frame = 1 / (2 * frame_rate)
    if time <= chunk.span.start + half_frame:
        return chunk.span.start
    return chunk.span.end if time > chunk.span.end - half_frame else time
