"""Inference with a trained acoustic model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from otio_vfa.alignment.calibration import AcousticCalibration
from otio_vfa.core.serialization import deserialize
from otio_vfa.networks.acoustic.network import (
    HOP_SAMPLES,
    AcousticConfig,
    AcousticNetwork,
    compute_spectral_change,
)
from otio_vfa.networks.device import enable_mixed_precision, resolve_device
from otio_vfa.networks.header import read_header
from otio_vfa.networks.model_file import load_model


@dataclass(frozen=True)
class SpectralChangeOptions:
    """The contribution of `compute_spectral_change` to the ratio of a phone change.

    Attributes:
        weight_nats: Added to the ratio per unit of log spectral change.
        neutral_log_change: The log spectral change that adds nothing.
    """

    weight_nats: float = 6.0
    neutral_log_change: float = 0.2


DEFAULT_SPECTRAL_CHANGE_OPTIONS = SpectralChangeOptions()


class AcousticModel:
    """Runs a trained `network`. An instance is thread-safe."""

    def __init__(
        self,
        network: AcousticNetwork,
        options: SpectralChangeOptions = DEFAULT_SPECTRAL_CHANGE_OPTIONS,
    ) -> None:
        self.network, self._options = network, options

    @classmethod
    def load(cls, path: Path, device: str = "cpu") -> Self:
        """Load the model file `path` onto `device`. Raises `ModelError` if either is unusable."""
        config = read_header(path, AcousticCalibration).config
        network = load_model(path, lambda: AcousticNetwork(deserialize(config, AcousticConfig)))
        return cls(network.to(resolve_device(device)))

    @torch.inference_mode()
    def compute_log_likelihood_ratios(self, waveforms: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Compute phone log-likelihood ratios in one batch.

        Args:
            waveforms: 16 kHz mono waveforms (samples,), each of up to a few minutes.

        Returns:
            (feature frames, classes + 1) for each waveform; the last column is for a phone change.
        """
        network, options = self.network, self._options
        spectrograms = [self._compute_spectrogram(waveform) for waveform in waveforms]
        features = pad_sequence(
            [network.compute_features(spectrogram)[0] for spectrogram in spectrograms],
            batch_first=True,
        )
        with enable_mixed_precision(features.device):
            batch_logits = network.compute_logits(features)
        batch_ratios = []
        for spectrogram, logits in zip(spectrograms, batch_logits, strict=True):
            log_likelihood_ratios = network.priors.compute_log_likelihood_ratios(
                logits[: spectrogram.shape[-1]]
            )
            change = compute_spectral_change(spectrogram)[0] - options.neutral_log_change
            log_likelihood_ratios[:, -1] += options.weight_nats * change
            batch_ratios.append(log_likelihood_ratios.cpu().numpy())
        return batch_ratios

    def _compute_spectrogram(self, waveform: np.ndarray) -> torch.Tensor:
        """Return the spectrogram of `waveform`, padded to a positive whole number of frames."""
        padded = np.pad(
            waveform, (0, -len(waveform) % HOP_SAMPLES if len(waveform) else HOP_SAMPLES)
        )
        device = self.network.bands.device
        return self.network.compute_spectrogram(torch.tensor(padded[None], device=device).float())
