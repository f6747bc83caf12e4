"""The lip network's training loss, on examples with hidden frames or mismatched audio."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from otio_vfa.alignment.labels import Labels
from otio_vfa.core.rates import FEATURE_FRAMES_PER_VIDEO_FRAME
from otio_vfa.language.phones import PHONE_CLASSES
from otio_vfa.networks.vfa.config import PRESETS
from otio_vfa.networks.vfa.geometry import GEOMETRY_FEATURE_COUNT
from otio_vfa.networks.vfa.network import VfaNetwork
from otio_vfa.training.lip_task import LipExample, LipTask
from otio_vfa.training.schedules import Schedule

FRAME_COUNT = 50
CONFIG = replace(PRESETS["studio"], stages=(4, 8), width=16, layers=1, heads=2, window_frames=40)


class FrameRecordingTask(LipTask):
    """Records the frame index of each window position, which the example stores as its geometry."""

    def augment_batch(self, crops, geometry, yaw_radians):
        self.frame_indices = geometry[..., 0].long()
        return super().augment_batch(crops, geometry, yaw_radians)


def make_task(gaps, seed, example_count=1):
    rng, label_count = np.random.default_rng(seed), FRAME_COUNT * FEATURE_FRAMES_PER_VIDEO_FRAME
    crops = rng.integers(
        256, size=(FRAME_COUNT, CONFIG.crop_size, CONFIG.crop_size), dtype=np.uint8
    )
    geometry = np.arange(FRAME_COUNT, dtype=np.float32)[:, None].repeat(GEOMETRY_FEATURE_COUNT, 1)
    class_ids = rng.integers(len(PHONE_CLASSES), size=label_count, dtype=np.uint8)
    labels = Labels(class_ids, np.ones(label_count, np.float32))
    example = LipExample("speaker", crops, geometry, labels, gaps=tuple(gaps))
    torch.manual_seed(seed)
    return FrameRecordingTask(VfaNetwork(CONFIG), [example] * example_count, Schedule(1, 4))


@pytest.mark.parametrize("seed", range(3))
def test_only_the_visible_frames_contribute_to_the_loss(seed):
    gaps = [*range(15, 25), 31]
    task, encoder_outputs = make_task(gaps, seed), []
    task.network.blocks[-1].register_forward_hook(
        lambda module, inputs, output: encoder_outputs.append(output)
    )
    # The heads are applied per frame, so a frame without loss has no gradient at their input.
    (gradient,) = torch.autograd.grad(task(), encoder_outputs)
    is_hidden = torch.isin(task.frame_indices, torch.tensor(gaps))
    assert is_hidden.any()
    assert torch.equal(gradient.any(dim=-1), ~is_hidden)


def test_a_hidden_track_has_no_loss_and_gives_no_evidence_of_its_lag():
    task = make_task(range(FRAME_COUNT), seed=0)
    assert task().item() == 0
    assert not task.lag_scores.any()
    assert not task.lag_counts.any()


def correct_sync(task, mean_scores, frame_counts):
    task.lag_counts[:] = torch.tensor(frame_counts)
    task.lag_scores[:] = (torch.tensor(mean_scores) * task.lag_counts)[:, None]
    task.finish_step(task.correction_steps[0])


def test_a_face_that_contradicts_its_audio_has_no_loss_until_it_matches_again():
    task = make_task((), seed=0, example_count=3)

    def compute_last_example_loss():
        task.shares[:-1] = 0
        return task().item()

    correct_sync(task, [1.0, 1.0, -0.5], [1000, 1000, 1000])
    assert compute_last_example_loss() == 0
    correct_sync(task, [1.0, 1.0, 1.0], [1000, 1000, 10])  # too few frames to overrule that
    assert compute_last_example_loss() == 0
    correct_sync(task, [1.0, 1.0, 0.05], [1000, 1000, 1000])
    assert compute_last_example_loss() > 0
