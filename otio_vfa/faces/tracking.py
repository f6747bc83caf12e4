"""Streaming multi-face tracking, with one track per face and shot."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np

from otio_vfa.faces.cuts import detect_cuts
from otio_vfa.faces.landmarks import (
    INNER_BOTTOM,
    NOSE_TIP,
    Face,
    FaceEngine,
    compute_face_scale,
    contains_point,
)
from otio_vfa.faces.options import DEFAULT_TRACKING_OPTIONS, TrackingOptions
from otio_vfa.faces.track import FaceTrack, TrackChunk
from otio_vfa.media.frame import BaseFrame


def track_mouths(
    frames: Iterable[BaseFrame],
    engine: FaceEngine,
    crop_size: int,
    cut_frames: list[int] | None = None,
    options: TrackingOptions = DEFAULT_TRACKING_OPTIONS,
) -> Iterator[TrackChunk]:
    """Track the faces in a video, buffering at most two chunks per track.

    Args:
        frames: Consecutive frames at the analysis rate.
        engine: Face detector and landmark tracker.
        crop_size: Side of the mouth crops, in pixels.
        cut_frames: Output list, to which the index of the first frame after each cut is appended.
        options: Tracking parameters.

    Yields:
        Track chunks. Those of one track are in order, and may be interleaved with others.
    """
    track_ids = count()
    tracker = _ShotTracker(0, engine, crop_size, track_ids, options)
    for frame_index, (frame, is_cut) in enumerate(detect_cuts(frames)):
        if is_cut:
            yield from tracker.flush()
            tracker = _ShotTracker(frame_index, engine, crop_size, track_ids, options)
            if cut_frames is not None:
                cut_frames.append(frame_index)
        yield from tracker.process_frame(frame)
    yield from tracker.flush()


def group_by_track(chunks: Iterable[TrackChunk]) -> list[list[TrackChunk]]:
    """Return one list of `chunks` per track, in order of first occurrence."""
    tracks: dict[int, list[TrackChunk]] = {}
    for chunk in chunks:
        tracks.setdefault(chunk.track_id, []).append(chunk)
    return list(tracks.values())


class _ShotTracker:
    def __init__(
        self,
        start_frame: int,
        engine: FaceEngine,
        crop_size: int,
        track_ids: Iterator[int],
        options: TrackingOptions,
    ) -> None:
        self._start_frame, self._frame_count = start_frame, 0
        self._engine, self._crop_size, self._track_ids = engine, crop_size, track_ids
        self._options = options
        self._tracks: list[FaceTrack] = []
        self._history: deque[tuple[BaseFrame, list[Face]]] = (
            deque()
        )  # recent frames and their faces

    def process_frame(self, frame: BaseFrame) -> Iterator[TrackChunk]:
        tracked_faces: dict[FaceTrack, Face] = {}
        for track in sorted(self._tracks, key=lambda track: track.missed_frames):
            face = track.locate_face(frame, self._engine)
            if face and _has_distinct_mouth(face, tracked_faces.values(), frame):
                tracked_faces[track] = face
        has_lost_face = any(
            not track.missed_frames and track not in tracked_faces for track in self._tracks
        )
        new_faces: dict[FaceTrack, Face] = {}
        if has_lost_face or self._frame_count % self._options.detection_interval_frames == 0:
            for face in self._detect_new_faces(frame, list(tracked_faces.values())):
                if lost_track := self._match_lost_track(face, tracked_faces):
                    tracked_faces[lost_track] = face
                elif self._has_capacity(face, (tracked_faces | new_faces).values()):
                    new_faces[self._start_track(frame, face)] = face
        for track in self._tracks:
            track.add_frame(frame, tracked_faces.get(track))
            yield from track.emit_full_chunk()
        self._tracks += new_faces
        self._append_history(frame, list((tracked_faces | new_faces).values()))
        yield from self._prune_tracks()

    def flush(self) -> Iterator[TrackChunk]:
        for track in self._tracks:
            yield from track.flush()

    def _detect_new_faces(self, frame: BaseFrame, known_faces: list[Face]) -> list[Face]:
        """Return the faces in `frame` other than `known_faces`, by descending scale."""
        options = self._options
        max_scale = max(map(_compute_scale, known_faces), default=0)
        is_wide_shot = max_scale < options.close_up_scale_fraction * max(frame.width, frame.height)
        # Tiles are first used in the second detection, when a close-up is known not to need them.
        phase = self._frame_count % options.tiled_detection_interval_frames
        use_tiles = is_wide_shot and phase == options.detection_interval_frames
        detections = self._engine.detect_faces(frame, known_faces, use_tiles)
        new_faces: list[Face] = []
        for face in sorted(detections, key=_compute_scale, reverse=True):
            if _has_distinct_mouth(face, known_faces + new_faces, frame):
                new_faces.append(face)
        return new_faces

    def _match_lost_track(
        self, face: Face, tracked_faces: dict[FaceTrack, Face]
    ) -> FaceTrack | None:
        """Return a track outside `tracked_faces` whose last scale and position match `face`."""
        scale = _compute_scale(face)
        for track in self._tracks:
            distance = np.linalg.norm((face.landmarks - track.face.landmarks)[NOSE_TIP, :2])
            has_similar_scale = 2 / 3 < scale / _compute_scale(track.face) < 3 / 2
            if track not in tracked_faces and has_similar_scale and distance < scale:
                return track
        return None

    def _has_capacity(self, face: Face, other_faces: Iterable[Face]) -> bool:
        """Return whether `face` fits within the face limit, if smaller `other_faces` are replaced."""
        min_scale = self._options.replacement_scale_ratio * _compute_scale(face)
        retained_count = sum(_compute_scale(other_face) > min_scale for other_face in other_faces)
        return retained_count < self._options.max_face_count

    def _start_track(self, frame: BaseFrame, face: Face) -> FaceTrack:
        """Track `face` backwards through the history, and start its track at its earliest frame."""
        observations = [(frame, face)]
        for earlier_frame, other_faces in reversed(self._history):
            earlier_face = self._engine.track_face(earlier_frame, observations[-1][1])
            if not (earlier_face and _has_distinct_mouth(earlier_face, other_faces, earlier_frame)):
                break
            other_faces.append(earlier_face)
            observations.append((earlier_frame, earlier_face))
        start_frame = self._start_frame + self._frame_count + 1 - len(observations)
        track_id, options = next(self._track_ids), self._options.track
        track = FaceTrack(track_id, start_frame, *observations.pop(), self._crop_size, options)
        for observation in reversed(observations):
            track.add_frame(*observation)
        return track

    def _append_history(self, frame: BaseFrame, faces: list[Face]) -> None:
        self._frame_count += 1
        self._history.append((frame, faces))
        max_frames = self._options.max_history_pixels / (frame.width * frame.height)
        while len(self._history) > min(self._options.detection_interval_frames, max_frames):
            self._history.popleft()

    def _prune_tracks(self) -> Iterator[TrackChunk]:
        """End the tracks that exceed the gap limit, and a lost or the smallest one of too many."""
        max_gap_frames = self._options.max_gap_frames
        active_tracks = [track for track in self._tracks if track.missed_frames <= max_gap_frames]
        if len(active_tracks) > self._options.max_face_count:
            active_tracks.remove(min(active_tracks, key=_compute_priority))
        for track in self._tracks:
            if track not in active_tracks:
                yield from track.flush()
        self._tracks = active_tracks


def _compute_scale(face: Face) -> float:
    return float(compute_face_scale(face.landmarks))


def _compute_priority(track: FaceTrack) -> tuple[bool, float]:
    return not track.missed_frames, _compute_scale(track.face)


def _has_distinct_mouth(face: Face, other_faces: Iterable[Face], frame: BaseFrame) -> bool:
    """Return whether `face` has its mouth inside `frame`, and overlaps none of `other_faces`."""
    x, y, _ = face.landmarks[INNER_BOTTOM]
    nose_tip = face.landmarks[NOSE_TIP, :2]
    is_inside = 0 <= x < frame.width and 0 <= y < frame.height
    return is_inside and not any(
        contains_point(other_face.landmarks, nose_tip) for other_face in other_faces
    )
