"""The files that the review page plays."""

from fractions import Fraction

import av
import numpy as np
import pytest

from otio_vfa.core.progress import ignore_progress
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.media.frame import Frame
from otio_vfa.review.page import packaging
from otio_vfa.review.page.encoding import (
    BLOCK_FRAMES,
    BLOCK_SECONDS,
    copy_blocks,
    encode_audio,
    encode_video,
)
from otio_vfa.review.page.page import write_page

BLOCK_COUNT, BLOCK_SAMPLES = 6, int(BLOCK_SECONDS * SAMPLE_RATE)


def make_frame(level, width=32):
    image = av.VideoFrame.from_ndarray(np.full((32, width, 3), level, np.uint8), "rgb24")
    return Frame(image, Fraction(1), np.eye(2))


def decode_levels(path):
    with av.open(path) as media:
        return np.array([frame.to_ndarray(format="rgb24")[16, :, 0] for frame in media.decode()])


@pytest.mark.parametrize("seed", range(4))
def test_copied_blocks_keep_audio_and_video_in_step(tmp_path, seed):
    rng = np.random.default_rng(seed)
    blocks = sorted(rng.choice(BLOCK_COUNT, 3, replace=False).tolist())
    click_frames = rng.integers(5, BLOCK_FRAMES - 5, BLOCK_COUNT)
    frames = [
        make_frame(255 * (index == click))
        for click in click_frames
        for index in range(BLOCK_FRAMES)
    ]
    waveforms = np.zeros((BLOCK_COUNT, BLOCK_SAMPLES), np.float32)
    waveforms[range(BLOCK_COUNT), click_frames * BLOCK_SAMPLES // BLOCK_FRAMES] = 0.9
    video_parts = [tmp_path / "first.mp4", tmp_path / "second.mp4"]
    encode_video(frames[: 2 * BLOCK_FRAMES], (32, 32), video_parts[0])
    encode_video(frames[2 * BLOCK_FRAMES :], (32, 32), video_parts[1])
    encode_audio(waveforms, tmp_path / "whole.mp4")

    copy_blocks(video_parts, blocks, tmp_path / "video.mp4")
    copy_blocks([tmp_path / "whole.mp4"], blocks, tmp_path / "audio.mp4")

    levels = decode_levels(tmp_path / "video.mp4")[:, 16].reshape(3, BLOCK_FRAMES)
    with av.open(tmp_path / "audio.mp4") as media:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in media.decode()])
    click_samples = samples[: 3 * BLOCK_SAMPLES].reshape(3, -1).argmax(axis=1)
    assert levels.argmax(axis=1).tolist() == click_frames[blocks].tolist()
    assert click_samples * BLOCK_FRAMES / BLOCK_SAMPLES == pytest.approx(
        click_frames[blocks], abs=0.01
    )


def test_another_aspect_ratio_gets_bars_and_a_gap_is_black(tmp_path):
    encode_video([make_frame(200, 64), make_frame(200), None], (64, 32), tmp_path / "a.mp4")
    is_bright = decode_levels(tmp_path / "a.mp4")[:, [4, 32, 60]] > 100
    assert is_bright.tolist() == [[True] * 3, [False, True, False], [False] * 3]


@pytest.mark.slow
def test_a_new_page_removes_only_its_own_outdated_media(page_inputs, tmp_path, monkeypatch):
    (directory := tmp_path / "a.media").mkdir()
    for name in ("mine.mp4", "otio-vfa-0123456789abcdef.mp4"):
        (directory / name).touch()
    monkeypatch.setattr(packaging, "MAX_EMBEDDED_BYTES", 0)
    write_page([page_inputs], tmp_path / "a.html", ignore_progress)
    assert [path.name for path in directory.iterdir() if not path.stat().st_size] == ["mine.mp4"]
    assert len(list(directory.iterdir())) > 2
