"""The size and the receptive fields of the VFA network."""

from dataclasses import replace

import pytest
import torch

from otio_vfa.language.phones import PHONE_CLASSES
from otio_vfa.networks.vfa.config import PRESETS
from otio_vfa.networks.vfa.conformer import CglBlock
from otio_vfa.networks.vfa.geometry import GEOMETRY_FEATURE_COUNT
from otio_vfa.networks.vfa.network import END_TOKEN, PADDING_TOKEN, START_TOKEN, VfaNetwork


def count_parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_paper_preset_has_the_published_parameter_counts():
    with torch.device("meta"):
        network = VfaNetwork(PRESETS["paper"])
    assert count_parameters(network.front_end.trunk) == pytest.approx(11.2e6, abs=0.1e6)
    assert count_parameters(network.decoder) == pytest.approx(8.4e6, abs=0.1e6)
    assert count_parameters(network) == pytest.approx(62.5e6, rel=0.15)


@torch.no_grad()
def test_output_depends_on_the_text_and_not_on_the_batch():
    torch.manual_seed(0)
    config = replace(PRESETS["small"], text_fraction=0.5)
    network = VfaNetwork(config).eval()
    crops = torch.rand(2, 20, config.input_size, config.input_size)
    geometry = torch.rand(2, 20, GEOMETRY_FEATURE_COUNT)
    text = torch.tensor(
        [
            [START_TOKEN, 4, 5, 6, END_TOKEN],
            [START_TOKEN, 7, END_TOKEN, PADDING_TOKEN, PADDING_TOKEN],
        ]
    )

    def compute_logits(clip_indices, tokens):
        embeddings = network.front_end(crops[clip_indices], geometry[clip_indices])
        return network.compute_frame_logits(network.encode(embeddings, tokens))

    batch_logits, single_logits = compute_logits([0, 1], text), compute_logits([1], text[1:, :3])
    assert batch_logits.shape == (2, 80, len(PHONE_CLASSES) + 1)
    torch.testing.assert_close(batch_logits[1:], single_logits, atol=1e-4, rtol=1e-4)
    assert (compute_logits([1], text[:1]) - single_logits).abs().max() > 1e-3


@torch.no_grad()
def test_local_branch_depends_only_on_its_window():
    torch.manual_seed(0)
    config = replace(PRESETS["small"], local_radius_frames=4)
    local_branch = CglBlock(config).eval().branches[1]
    frames = torch.randn(1, 40, config.width)
    modified_frames = frames.clone()
    modified_frames[0, 20] = torch.randn(config.width)
    differences = (local_branch(frames) - local_branch(modified_frames)).abs().amax(-1)[0]
    # The attention radius is 4 frames, and the convolution adds 1.
    assert differences.nonzero().flatten().tolist() == list(range(15, 26))
