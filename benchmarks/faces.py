"""Face tracking coverage, on degraded copies of training footage and on drama."""

import csv
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import groupby, islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import CORPUS_DIRECTORY, WORK_DIRECTORY
from otio_vfa import Settings
from otio_vfa.core.media_ranges import AudioRange, VideoRange
from otio_vfa.core.rates import FEATURE_FRAMES_PER_VIDEO_FRAME, VIDEO_FRAME_RATE
from otio_vfa.dialogue.agreement import (
    compute_agreement,
    compute_agreement_by_lag,
    compute_posteriors,
)
from otio_vfa.faces.landmarks import SCALE, X, Y
from otio_vfa.features import extract
from otio_vfa.features.models import Models
from otio_vfa.features.records import Features, VideoFeatures
from otio_vfa.media.container import probe_media
from otio_vfa.media.encoding import encode_media
from otio_vfa.media.video import decode_frames
from otio_vfa.training.corpus import read_corpus

MODELS = Models.from_settings(Settings(device="cpu"))
CLIP_COUNT, CLIP_SECONDS, FRAME_SIZE, WIDE_FRAME_SIZE = 10, 4, (640, 360), (1280, 720)
MAX_LAG_FRAMES = 12  # feature frames between a clip's audio and its video
HAND_PERIOD_FRAMES, HAND_CROSSING_FRAMES = 33, 15
GRAIN = np.random.default_rng(0).normal(0, 1.5, (7, *FRAME_SIZE[::-1], 1)).astype(np.float32)

# Maps an image, its frame index and the clip's poses to the degraded image and the face's pose in it.
type Degradation = Callable[[np.ndarray, int, np.ndarray], tuple[np.ndarray, np.ndarray]]


def get_full_range(path: Path) -> VideoRange:
    info = probe_media(path)
    return VideoRange(path, info.origin, Fraction(0), info.duration)


def extract_features(source: VideoRange | AudioRange) -> Features:
    return extract.run_inference([extract.decode_source(source, MODELS)], MODELS)[0]


def iter_padded_tracks(
    video: VideoFeatures, frame_count: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each face track's poses and log-likelihood ratios, zero-padded to `frame_count`."""
    for face in video.faces:
        poses, ratios = face.poses.astype("f"), face.log_likelihood_ratios.astype("f")
        padding = np.array(
            [[face.start_frame, frame_count - face.start_frame - len(poses)], [0, 0]]
        )
        yield np.pad(poses, padding), np.pad(ratios, FEATURE_FRAMES_PER_VIDEO_FRAME * padding)


def select_lip_ratios(
    video: VideoFeatures, mouth_positions: np.ndarray, max_distances: np.ndarray
) -> np.ndarray:
    """Return per frame the ratios of the track within `max_distances` of `mouth_positions`."""
    lip_ratios = np.zeros(
        (
            FEATURE_FRAMES_PER_VIDEO_FRAME * len(mouth_positions),
            len(MODELS.calibration.acoustic.priors) + 1,
        )
    )
    for poses, ratios in iter_padded_tracks(video, len(mouth_positions)):
        is_near = np.linalg.norm(poses[:, [X, Y]] - mouth_positions, axis=1) < max_distances
        is_read = is_near.repeat(FEATURE_FRAMES_PER_VIDEO_FRAME) & (ratios[:, 0] != 0)
        lip_ratios[is_read] = ratios[is_read]
    return lip_ratios


def keep_frame(image, frame_index, poses):
    return image, poses[frame_index]


def scale_down_face(image, frame_index, poses, face_scale_pixels):
    """Put the face in a wide frame, with `face_scale_pixels` between the outer eye corners."""
    factor = face_scale_pixels / np.median(poses[:, SCALE])
    scaled_image = cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    wide_image = cv2.resize(image[:36, :64], WIDE_FRAME_SIZE)
    max_offset = np.subtract(WIDE_FRAME_SIZE, scaled_image.shape[1::-1])
    left, top = np.random.default_rng(int(poses[0, X])).integers(max_offset)
    wide_image[top : top + scaled_image.shape[0], left : left + scaled_image.shape[1]] = (
        scaled_image
    )
    return wide_image, factor * poses[frame_index] + [left, top, 0, 0]


def simulate_low_light(image, frame_index, poses):
    dark_image = 0.06 * image + GRAIN[frame_index % len(GRAIN)]
    return dark_image.clip(0).astype(np.uint8), poses[frame_index]


def draw_glasses(image, frame_index, poses):
    """Draw bright, opaque glasses that are wider than the head on a dimmed face."""
    x, y, scale, _ = poses[frame_index]
    occluded_image = image // 3
    for offset_x in np.linspace(-0.9, 0.9, 13):
        endpoints = np.array([x, y]) + scale * np.array([[offset_x, -0.95], [offset_x, -0.45]])
        cv2.line(occluded_image, *endpoints.astype(int), (240, 220, 170), int(scale / 9))
    return occluded_image, poses[frame_index]


def compute_hand_offset(frame_index: np.ndarray) -> np.ndarray:
    """Return the hand's horizontal offset from the mouth, in face scales."""
    return 4 * (frame_index % HAND_PERIOD_FRAMES - HAND_PERIOD_FRAMES // 2) / HAND_CROSSING_FRAMES


def draw_hand(image, frame_index, poses):
    """Draw four fingers in the face's skin color, which cross the face periodically."""
    x, y, scale, _ = poses[frame_index]
    skin_color, occluded_image = image[int(y - 0.4 * scale), int(x - 0.3 * scale)], image.copy()
    for finger in range(4):
        finger_x = x + scale * (compute_hand_offset(frame_index) + 0.4 * (finger - 1.5))
        ellipse = (float(finger_x), float(y)), (0.55 * float(scale), 2.4 * float(scale)), 10
        cv2.ellipse(occluded_image, ellipse, (skin_color * (0.8 + 0.1 * finger)).tolist(), -1)
    return occluded_image, poses[frame_index]


DEGRADATIONS: dict[str, Degradation] = {
    "clean": keep_frame,
    **{
        f"small_{pixels}": partial(scale_down_face, face_scale_pixels=pixels)
        for pixels in (24, 16, 12, 9)
    },
    "dark": simulate_low_light,
    "glasses": draw_glasses,
    "hand": draw_hand,
}


@dataclass(frozen=True)
class Excerpt:
    source: VideoRange

    def get_degraded_copy(self, name: str) -> tuple[VideoRange, np.ndarray]:
        """Return the cached copy with the degradation `name`, and the true pose in each frame."""
        path = WORK_DIRECTORY / f"faces-{self.source.path.stem}-{name}.mp4"
        if not path.with_suffix(".npy").exists():
            if name == "clean":
                images = (
                    frame.crop_rgb(frame.full_frame_transform, FRAME_SIZE[0])
                    for frame in decode_frames(self.source)
                )
                encode_media(path, "mp4", (cv2.resize(image, FRAME_SIZE) for image in images))
                tracks = iter_padded_tracks(
                    extract_features(get_full_range(path)), self.source.frame_count
                )
                poses = np.array([track_poses for track_poses, _ in tracks])
                poses = poses[poses[..., SCALE].argmax(axis=0), range(self.source.frame_count)]
            else:
                source, clean_poses = self.get_degraded_copy("clean")
                capture = cv2.VideoCapture(str(source.path))
                degraded_frames = [
                    DEGRADATIONS[name](
                        capture.read()[1][..., ::-1].copy(), frame_index, clean_poses
                    )
                    for frame_index in range(source.frame_count)
                ]
                encode_media(path, "mp4", (image for image, _ in degraded_frames))
                poses = np.array([pose for _, pose in degraded_frames])
            np.save(path.with_suffix(".npy"), poses)
        return get_full_range(path), np.load(path.with_suffix(".npy"))

    def compute_audio_posteriors(self) -> np.ndarray:
        """Return the phone posteriors of the excerpt's audio, shifted into sync with its lips."""
        excerpt_range, (source, poses) = self.source, self.get_degraded_copy("clean")
        ratios = extract_features(
            AudioRange(
                excerpt_range.path,
                excerpt_range.origin,
                excerpt_range.start,
                excerpt_range.duration,
            )
        ).log_likelihood_ratios
        padded_posteriors = np.pad(
            compute_posteriors(ratios, MODELS.calibration.acoustic),
            ((MAX_LAG_FRAMES, MAX_LAG_FRAMES), (0, 0)),
        )
        lip_ratios = select_lip_ratios(extract_features(source), poses[:, [X, Y]], poses[:, SCALE])
        best_start = compute_agreement_by_lag(padded_posteriors, lip_ratios).argmax()
        return padded_posteriors[best_start : best_start + len(ratios)]


def is_widescreen(source: VideoRange) -> bool:
    frame = next(decode_frames(source))
    return frame.width > 1.7 * frame.height


def select_excerpts() -> list[Excerpt]:
    vlogs = [
        recording.media
        for recording in read_corpus(CORPUS_DIRECTORY)
        if (recording.split, recording.collection) == ("train", "vlog")
    ]
    ranges = (replace(get_full_range(path), duration=Fraction(CLIP_SECONDS)) for path in vlogs)
    return [Excerpt(source) for source in islice(filter(is_widescreen, ranges), CLIP_COUNT)]


def measure_degradation(name: str, clips: list[Excerpt], audio_posteriors: list[np.ndarray]) -> str:
    copies, start_time = [clip.get_degraded_copy(name) for clip in clips], time.process_time()
    lip_ratios = np.array(
        [
            select_lip_ratios(extract_features(source), poses[:, [X, Y]], poses[:, SCALE] / 2)
            for source, poses in copies
        ]
    )
    cpu_ms_per_frame = (
        1000 * (time.process_time() - start_time) / (CLIP_COUNT * CLIP_SECONDS * VIDEO_FRAME_RATE)
    )
    is_read = lip_ratios[:, ::FEATURE_FRAMES_PER_VIDEO_FRAME, 0] != 0
    matched_agreement, mismatched_agreement = (
        np.mean(
            [compute_agreement(*pair) for pair in zip(paired_posteriors, lip_ratios, strict=True)]
        )
        for paired_posteriors in (audio_posteriors, audio_posteriors[1:] + audio_posteriors[:1])
    )
    row = f"{name}: {is_read.mean():.0%} read, "
    row += f"agreement {matched_agreement:.3f} (mismatched audio {mismatched_agreement:.2f})"
    if name == "hand":
        offsets = np.abs(compute_hand_offset(np.arange(is_read.shape[1])))
        row += f", {is_read[:, offsets > 1.4].mean():.0%} of visible mouths"
        row += f", {is_read[:, offsets < 0.5].mean():.0%} of occluded ones"
    return f"{row}, {cpu_ms_per_frame:.1f} ms per frame"


def measure_degradations() -> None:
    """Agreement is averaged over all frames, so a frame without lip features contributes 0."""
    clips = select_excerpts()
    audio_posteriors = [clip.compute_audio_posteriors() for clip in clips]
    for name in DEGRADATIONS:
        print(measure_degradation(name, clips, audio_posteriors), flush=True)


def measure_speaker_coverage() -> None:
    """Print the fraction of on-screen speech for which the speaker's lips have features.

    `speakers.tsv` is model-labelled, from contact sheets. The mouth position is interpolated
    linearly within a row. It and the `reach` column, a maximum distance, are in frame widths.
    """
    with Path(__file__).with_name("speakers.tsv").open() as table:
        labels = list(csv.DictReader(table, delimiter="\t"))
    read_mask = []
    for media, rows in groupby(labels, lambda row: row.pop("media")):
        source = get_full_range(CORPUS_DIRECTORY / media)
        mouth_positions, max_distances = (
            np.zeros((source.frame_count, 2)),
            np.zeros(source.frame_count),
        )
        for row in rows:
            start, end, x0, y0, x1, y1, max_distance = map(float, row.values())
            row_frames = slice(round(start * VIDEO_FRAME_RATE), round(end * VIDEO_FRAME_RATE))
            mouth_positions[row_frames] = np.linspace(
                (x0, y0), (x1, y1), len(max_distances[row_frames])
            )
            max_distances[row_frames] = max_distance
        frame_width = next(decode_frames(source)).width
        lip_ratios = select_lip_ratios(
            extract_features(source), frame_width * mouth_positions, frame_width * max_distances
        )
        is_read = (lip_ratios[::FEATURE_FRAMES_PER_VIDEO_FRAME, 0] != 0)[max_distances > 0].tolist()
        read_mask += is_read
        print(
            f"{media}: {np.mean(is_read):.0%} of {len(is_read) / VIDEO_FRAME_RATE:.1f} s",
            flush=True,
        )
    print(f"all: {np.mean(read_mask):.1%} of {len(read_mask) / VIDEO_FRAME_RATE:.1f} s")
