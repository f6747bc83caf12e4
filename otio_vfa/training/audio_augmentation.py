"""Augmentation of clean speech to resemble a production's mix.

Waveforms are (batch, samples), in whole feature frames. No function shifts a phone in time, so the
labels stay valid.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.networks.acoustic.network import HOP_SAMPLES
from otio_vfa.training.sampling import sample_bernoulli, sample_uniform


@dataclass(frozen=True)
class AudioAugmentationOptions:
    """Tunables of audio augmentation.

    Attributes:
        babble_voice_count: Number of other windows of the batch that are summed as babble.
        impulse_response_samples: Length of a simulated room impulse response.
        lifter_samples: Cepstral cutoff of the spectral envelope, below any voice's pitch period.
    """

    babble_voice_count: int = 6
    impulse_response_samples: int = 14_000
    lifter_samples: int = 32


_OPTIONS = AudioAugmentationOptions()


def normalize_level(waveform: Tensor) -> Tensor:
    """Scale each row of `waveform` to unit standard deviation."""
    return waveform / (waveform.std(1, keepdim=True) + 1e-6)


def augment_vocal_effort(speech: Tensor) -> Tensor:
    """Return `speech` with random rows whispered, breathy, shouted or attenuated over time."""
    batch_size = len(speech)
    style_selector = sample_uniform(0, 1, batch_size, 1, like=speech)
    is_whisper = style_selector < 0.17
    is_breathy = (style_selector - 0.25).abs() < 0.08
    is_shout = style_selector > 0.9
    breathy_voicing = _sample_contour(-0.6, 1.2, speech).clamp(0, 1) ** 2
    original_gain = torch.where(is_breathy, breathy_voicing, 1.0) * ~(is_whisper | is_shout)
    mixed_speech = speech.lerp(replace_excitation(speech, is_shout), 1 - original_gain)
    attenuation_db = _sample_contour(-15, 25, speech).clamp(min=0) * sample_bernoulli(
        0.25, batch_size, 1, like=speech
    )
    return normalize_level(mixed_speech * _convert_db_to_gain(-attenuation_db))


def replace_excitation(speech: Tensor, is_shout: Tensor) -> Tensor:
    """Resynthesize `speech` from its spectral envelope, as a shout or a whisper.

    The excitation is a high-pitched pulse train where `is_shout` (batch, 1), and noise elsewhere.
    """
    batch_size = len(speech)
    frequencies = torch.fft.rfftfreq(2 * HOP_SAMPLES, 1 / SAMPLE_RATE, device=speech.device)

    def sample_value(low: float, high: float) -> Tensor:
        return sample_uniform(low, high, batch_size, 1, 1, like=speech)

    power = torch.view_as_real(_compute_stft(speech)).square().sum(-1) + 1e-9
    voicing = (power * (frequencies < 1500)).sum(-1, keepdim=True) / power.sum(-1, keepdim=True)
    # Both open the jaw or the glottis, which raises the first formant, and both lack bass.
    source_frequencies = frequencies - sample_value(0, 200) * (-frequencies / 1500).exp()
    bins = (source_frequencies / frequencies[1]).round().long().clamp(min=0).expand_as(power)
    bass_cut = frequencies**2 / (frequencies**2 + sample_value(10, 36) ** 4)
    magnitude = _estimate_envelope(power).gather(-1, bins).sqrt() * bass_cut
    cycles = (
        (_sample_contour(0.8, 1.25, speech) * sample_value(190, 380)[:, 0] / SAMPLE_RATE)
        .cumsum(1)
        .floor()
    )
    pulses = _compute_stft(normalize_level(cycles.diff(prepend=cycles[:, :1])))
    breath = _compute_stft(torch.randn_like(speech))
    is_shout = is_shout[..., None]
    excitation = breath + (pulses - breath) * voicing * is_shout
    vowel_gain = _convert_db_to_gain(
        voicing * torch.where(is_shout, sample_value(4, 14), sample_value(-10, 2))
    )
    return _compute_inverse_stft(excitation * magnitude * vowel_gain / HOP_SAMPLES**0.5)


def add_reverberation(speech: Tensor) -> Tensor:
    """Return `speech` with random rows in simulated rooms of random size and microphone distance."""
    batch_size, sample_count = speech.shape
    times = torch.arange(_OPTIONS.impulse_response_samples, device=speech.device) / SAMPLE_RATE
    fft_size = 1 << (sample_count + _OPTIONS.impulse_response_samples).bit_length()

    def sample_value(low: float, high: float) -> Tensor:
        return sample_uniform(low, high, batch_size, 1, like=speech)

    # Early reflections are sparse, and high frequencies decay fastest.
    noise = torch.randn(batch_size, _OPTIONS.impulse_response_samples, device=speech.device)
    noise = (
        noise * noise.abs() ** (2 * (-times / 0.04).exp()) * (times > sample_value(0.002, 0.015))
    )
    decay = -6.9 * times / sample_value(0.4, 1.3) ** 2
    bass, treble = (
        torch.fft.rfft(noise * (decay * decay_factor).exp(), fft_size)
        for decay_factor in (1, sample_value(1, 2.5))
    )
    frequencies = torch.fft.rfftfreq(fft_size, 1 / SAMPLE_RATE, device=speech.device)
    transfer_function = bass + (treble - bass) * (frequencies / 4000).clamp(max=1)
    reverberation = normalize_level(
        torch.fft.irfft(torch.fft.rfft(speech, fft_size) * transfer_function)[:, :sample_count]
    )
    return normalize_level(
        speech
        + reverberation
        * _convert_db_to_gain(sample_value(-12, 14))
        * sample_bernoulli(0.5, batch_size, 1, like=speech)
    )


def generate_background(speech: Tensor, noise: Tensor, is_empty: Tensor) -> Tensor:
    """Return hiss, babble and two layers of `noise` (samples,), to add to `speech` of unit level.

    Rows where `is_empty` (batch, 1) get a third layer of `noise` instead of babble.
    """
    batch_size, sample_count = speech.shape

    def scale_to_random_level(
        waveform: Tensor, probability: float, max_db: float, min_db: float
    ) -> Tensor:
        gain = _convert_db_to_gain(sample_uniform(min_db, max_db, batch_size, 1, like=speech))
        return (
            normalize_level(waveform)
            * gain
            * sample_bernoulli(probability, batch_size, 1, like=speech)
        )

    def sample_recorded_noise() -> Tensor:
        start = sample_uniform(0, len(noise), batch_size, 1, like=speech).long()
        return noise[
            (start + torch.arange(sample_count, device=speech.device)) % len(noise)
        ].float()

    bins = torch.arange(sample_count // 2 + 1, device=speech.device) + 100.0
    tilt = bins ** sample_uniform(-1.2, 0.1, batch_size, 1, like=speech)
    hiss = torch.fft.irfft(torch.fft.rfft(torch.randn_like(speech)) * tilt)
    babble = torch.stack(
        [speech.roll(shift + 1, 0) for shift in range(_OPTIONS.babble_voice_count)]
    ).sum(0)
    return (
        scale_to_random_level(hiss, 0.5, -3, -40)
        + scale_to_random_level(sample_recorded_noise(), 0.55, 6, -18)
        + scale_to_random_level(sample_recorded_noise(), 0.2, 0, -25)
        + scale_to_random_level(babble, 0.12, 12, -22) * ~is_empty
        + scale_to_random_level(sample_recorded_noise(), 0.7, 0, 0) * is_empty
    )


def apply_random_equalizer(spectrum: Tensor) -> Tensor:
    """Simulate a microphone on `spectrum` (batch, bands, frames): tone curve, notch and band-pass."""
    batch_size, band_count, _ = spectrum.shape
    band_indices = torch.arange(band_count, device=spectrum.device)[:, None]

    def sample_value(low: float, high: float) -> Tensor:
        return sample_uniform(low, high, batch_size, 1, 1, like=spectrum)

    curve = functional.interpolate(
        sample_uniform(-1.6, 1.6, batch_size, 1, 6, like=spectrum), band_count, mode="linear"
    )
    is_cut = ((band_indices - sample_value(0, band_count)).abs() < sample_value(-3, 4)) | (
        band_indices < sample_value(-40, 8)
    )
    is_cut = is_cut | (band_indices > sample_value(44, 130))
    return spectrum * curve.mT.exp() * torch.where(is_cut, 1e-3, 1.0)


def _convert_db_to_gain(decibels: Tensor) -> Tensor:
    return (decibels * (math.log(10) / 20)).exp()


def _sample_contour(low: float, high: float, like: Tensor) -> Tensor:
    """Return a piecewise-linear random curve in the shape of `like`, with two knots per second."""
    batch_size, sample_count = like.shape
    knots = sample_uniform(low, high, batch_size, 1, 2 * sample_count // SAMPLE_RATE + 1, like=like)
    return functional.interpolate(knots, sample_count, mode="linear")[:, 0]


def _estimate_envelope(power: Tensor) -> Tensor:
    """Return the spectral envelope of `power`, without harmonics and with the same total power."""
    cepstrum = torch.fft.irfft(power**0.2)
    cepstrum[..., _OPTIONS.lifter_samples : 1 - _OPTIONS.lifter_samples] = 0
    envelope = torch.fft.rfft(cepstrum).real.clamp(min=1e-3) ** 5
    return envelope * power.sum(-1, keepdim=True) / envelope.sum(-1, keepdim=True)


def _compute_stft(waveform: Tensor) -> Tensor:
    """Return the spectra (batch, feature frames + 1, bins) of windows with 50 % overlap."""
    return torch.fft.rfft(
        functional.pad(waveform, (HOP_SAMPLES, HOP_SAMPLES)).unfold(1, 2 * HOP_SAMPLES, HOP_SAMPLES)
        * _make_window(waveform)
    )


def _compute_inverse_stft(spectra: Tensor) -> Tensor:
    """Invert `_compute_stft`. `torch.istft` synchronizes, so a CUDA graph cannot capture it."""
    frames = torch.fft.irfft(spectra) * _make_window(spectra)
    return (frames[:, :-1, HOP_SAMPLES:] + frames[:, 1:, :HOP_SAMPLES]).flatten(1)


def _make_window(like: Tensor) -> Tensor:
    return torch.hann_window(2 * HOP_SAMPLES, device=like.device).sqrt()
