"""A small convolutional network that classifies the phone in each 10 ms frame of audio.

The attribute names of submodules are tensor keys in model files, and must not be renamed.
"""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn import functional

from otio_vfa.core.rates import FEATURE_RATE, SAMPLE_RATE
from otio_vfa.core.schema import ConfigKey
from otio_vfa.language.phones import PHONE_CLASSES
from otio_vfa.networks.priors import Priors

HOP_SAMPLES = SAMPLE_RATE // FEATURE_RATE
CONVOLUTION_RADIUS_FRAMES = 50  # the radius of the convolutions' receptive field
_NORMALIZATION_RADIUS_FRAMES = 150
_NORMALIZATION_WINDOW_FRAMES = 2 * _NORMALIZATION_RADIUS_FRAMES + 1
CONTEXT_FRAMES = (
    CONVOLUTION_RADIUS_FRAMES + _NORMALIZATION_RADIUS_FRAMES
)  # input on each side that can affect an output
_FFT_SAMPLES, _WINDOW_SAMPLES, _MEL_BAND_COUNT = 512, 320, 64


@dataclass(frozen=True)
class AcousticConfig:
    """The hyperparameters of an acoustic network.

    Attributes:
        width: Channel count of the blocks.
        dilations: Dilation of each block, in frames.
        dropout: Dropout probability.
    """

    width: Annotated[int, ConfigKey.WIDTH] = 224
    dilations: Annotated[tuple[int, ...], ConfigKey.DILATIONS] = (1, 1, 2, 1, 3, 1, 4, 1)
    dropout: Annotated[float, ConfigKey.DROPOUT] = 0.1


class AcousticNetwork(nn.Module):
    """A 2D convolutional stem over a mel spectrogram, followed by dilated residual blocks."""

    bands: Tensor  # (bands, FFT bins) mel filter bank
    window: Tensor

    def __init__(self, config: AcousticConfig) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("bands", _build_mel_filters(), persistent=False)
        self.register_buffer("window", torch.hann_window(_WINDOW_SAMPLES), persistent=False)
        self.stem = nn.Sequential(
            nn.Conv2d(2, 24, (3, 5), stride=(1, 2), padding=(1, 2)),
            nn.SiLU(),
            nn.Conv2d(24, 32, (3, 5), stride=(1, 2), padding=(1, 2)),
            nn.SiLU(),
        )
        self.project = nn.Linear(32 * _MEL_BAND_COUNT // 4, config.width)
        self.blocks = nn.Sequential(*(_Block(config, dilation) for dilation in config.dilations))
        self.head = nn.Sequential(
            nn.LayerNorm(config.width), nn.Linear(config.width, len(PHONE_CLASSES) + 1)
        )
        self.priors = Priors()

    def compute_spectrogram(self, waveforms: Tensor) -> Tensor:
        """Return the mel power (batch, bands, frames) of `waveforms` (batch, samples).

        Each window is centred on the midpoint of its frame.
        """
        padded = functional.pad(waveforms, ((_FFT_SAMPLES - HOP_SAMPLES) // 2,) * 2)
        stft = torch.stft(
            padded,
            _FFT_SAMPLES,
            HOP_SAMPLES,
            _WINDOW_SAMPLES,
            self.window,
            False,
            return_complex=True,
        )
        return self.bands @ (stft.real.square() + stft.imag.square())

    def forward(self, spectrogram: Tensor) -> Tensor:
        """Return the logits (batch, frames, classes + 1) of `spectrogram`; the last is phone change."""
        return self.compute_logits(self.compute_features(spectrogram))

    def compute_features(self, spectrogram: Tensor) -> Tensor:
        """Return the log levels (batch, frames, bands, 2) of `spectrogram`.

        The second channel has each band's running mean subtracted, which removes the microphone's
        frequency response.
        """
        levels = (_normalize_power(spectrogram) + 1e-6).log() / 4 + 2
        band_means = _compute_running_mean(levels, _NORMALIZATION_RADIUS_FRAMES)
        return torch.stack([levels.mT, (levels - band_means).mT], dim=-1)

    def compute_logits(self, features: Tensor) -> Tensor:
        """Return the logits of `features`. Padding affects only the last `CONVOLUTION_RADIUS_FRAMES`."""
        feature_maps = self.stem(features.permute(0, 3, 1, 2))
        return self.head(self.blocks(self.project(feature_maps.permute(0, 2, 3, 1).flatten(2))))


class _Block(nn.Module):
    def __init__(self, config: AcousticConfig, dilation: int) -> None:
        super().__init__()
        width = config.width
        self.dilation = dilation
        self.across = nn.Conv2d(width, width, (7, 1), padding=(3, 0), groups=width)
        self.mix = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.GELU(),
            nn.Linear(2 * width, width),
            nn.Dropout(config.dropout),
        )

    def forward(self, frames: Tensor) -> Tensor:
        # An undilated convolution over rows of `dilation` frames is equivalent, and faster on a CPU.
        frame_count = frames.shape[1]
        padded = functional.pad(frames, (0, 0, 0, -frame_count % self.dilation))
        rows = padded.unflatten(1, (-1, self.dilation)).permute(0, 3, 1, 2)
        convolved = self.across(rows).permute(0, 2, 3, 1).flatten(1, 2)[:, :frame_count]
        return frames + self.mix(convolved)


def compute_spectral_change(spectrogram: Tensor) -> Tensor:
    """Return the log distance (batch, frames) of each frame of `spectrogram` from the previous one.

    Phoneticians put boundaries at spectral changes, whereas the aligners that labelled the training
    data blur them by one or two frames.
    """
    levels = (_normalize_power(spectrogram.unflatten(1, (16, -1)).mean(2)) + 1e-4).log()
    return (levels.diff(prepend=levels[..., :1]).square().mean(1).sqrt() + 0.3).log()


def _normalize_power(spectrogram: Tensor) -> Tensor:
    """Divide by the local maximum of frame power, which is robust to gain and to digital silence."""
    frame_power = spectrogram.mean(1, keepdim=True)
    max_power = functional.max_pool1d(
        frame_power, _NORMALIZATION_WINDOW_FRAMES, 1, _NORMALIZATION_RADIUS_FRAMES
    )
    return spectrogram / (max_power + 1e-7)


def _compute_running_mean(values: Tensor, radius: int) -> Tensor:
    """Average over `radius` frames on each side. Unlike `avg_pool1d`, it takes linear time."""
    sums = functional.pad(values, (1, 0)).cumsum(-1)
    indices = torch.arange(values.shape[-1], device=values.device)
    starts, ends = (indices - radius).clamp(min=0), (indices + radius + 1).clamp(max=len(indices))
    return (sums[..., ends] - sums[..., starts]) / (ends - starts)


def _build_mel_filters() -> Tensor:
    def convert_to_mel(hertz: Tensor) -> Tensor:
        return torch.log1p(hertz / 700)

    min_mel, max_mel = convert_to_mel(torch.tensor([50.0, 7700.0]))
    centres = torch.linspace(min_mel, max_mel, _MEL_BAND_COUNT + 2)
    bins = convert_to_mel(torch.linspace(0, SAMPLE_RATE / 2, _FFT_SAMPLES // 2 + 1))
    return (1 - (bins - centres[1:-1, None]).abs() / (centres[1] - centres[0])).clamp(min=0)
