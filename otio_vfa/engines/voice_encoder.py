"""Voice embeddings: Resemblyzer's LSTM (GE2E, Wan et al. 2018), in NumPy."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from otio_vfa.core.wheel_files import WheelFiles
from otio_vfa.engines.whisper_mel import build_mel_filters

_CHECKPOINT_NAME = "pretrained.pt"
VOICE_WEIGHTS = WheelFiles(
    "voice encoder weights",
    "resemblyzer==0.1.4",
    16,
    {_CHECKPOINT_NAME: "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e"},
)

# The checkpoint is a pickle, and is never unpickled: its SHA-256 fixes the offsets of its arrays.
_LSTM_OFFSET, _OUTPUT_WEIGHT_OFFSET, _OUTPUT_BIAS_OFFSET = 269_883, 7_731, 6_699
_BAND_COUNT, _WIDTH, _LAYER_COUNT = 40, 256, 3
_FFT_SAMPLES, _HOP_SAMPLES = 400, 160
_INPUT_LEVEL_DB = -27  # the input is linear power, so the network depends on the level
_BATCH_SIZE = 96


class _Layer(NamedTuple):
    """The columns are the input, forget, cell and output gates. Those of sigmoid gates are halved."""

    input_weights: np.ndarray
    hidden_weights: np.ndarray
    bias: np.ndarray


def embed_voices(waveforms: Sequence[np.ndarray], weights_directory: Path) -> np.ndarray:
    """Return a unit vector (waveforms, 256) for each of the 16 kHz `waveforms` of about 1.6 s.

    Raises `ModelError` if the weights are missing from `weights_directory` or damaged.
    """
    spectrograms = list(map(_compute_mel_power, waveforms))
    order = np.argsort([-len(spectrogram) for spectrogram in spectrograms], kind="stable")
    embeddings = np.concatenate(
        [
            _run_network([spectrograms[index] for index in batch], weights_directory)
            for batch in np.array_split(order, -(-len(order) // _BATCH_SIZE))
        ]
    )
    return embeddings[order.argsort()]


def _compute_mel_power(waveform: np.ndarray) -> np.ndarray:
    gain = 10 ** (_INPUT_LEVEL_DB / 20) / (float(np.sqrt(np.mean(np.square(waveform)))) + 1e-9)
    padded = np.pad(gain * waveform.astype(np.float32), _FFT_SAMPLES // 2)
    frames = sliding_window_view(padded, _FFT_SAMPLES)[::_HOP_SAMPLES]
    spectra = np.fft.rfft(frames * np.hanning(_FFT_SAMPLES + 1)[:-1].astype(np.float32))
    return np.abs(spectra) ** 2 @ build_mel_filters(_BAND_COUNT).T.astype(np.float32)


def _run_network(spectrograms: list[np.ndarray], weights_directory: Path) -> np.ndarray:
    """Return the embeddings of `spectrograms`, which are in descending order of length."""
    layers, output_weights, output_bias = _load_network(weights_directory)
    frame_indices = np.concatenate([np.arange(len(spectrogram)) for spectrogram in spectrograms])
    # Frames are packed in time order, so the sequences that have ended cost nothing.
    packed = np.concatenate(spectrograms)[frame_indices.argsort(kind="stable")]
    for layer in layers:
        packed, last_state = _run_layer(layer, packed, np.bincount(frame_indices))
    output = np.maximum(last_state @ output_weights.T + output_bias, 0)
    return output / (np.linalg.norm(output, axis=1, keepdims=True) + 1e-9)


def _run_layer(
    layer: _Layer, packed: np.ndarray, active_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the packed hidden states, and each sequence's last one."""
    gate_inputs = packed @ layer.input_weights
    gate_inputs += layer.bias
    outputs = np.empty((len(packed), _WIDTH), np.float32)
    hidden, cell = np.zeros((2, active_counts[0], _WIDTH), np.float32)
    for end, count in zip(active_counts.cumsum(), active_counts, strict=True):
        gates = gate_inputs[end - count : end]
        gates += hidden[:count] @ layer.hidden_weights
        # sigmoid(x) = (tanh(x / 2) + 1) / 2, so one call of tanh serves all four gates.
        tanhs = np.tanh(gates, out=gates).reshape(count, 4, _WIDTH)
        cell[:count] = 0.5 * ((tanhs[:, 1] + 1) * cell[:count] + (tanhs[:, 0] + 1) * tanhs[:, 2])
        hidden[:count] = 0.5 * (tanhs[:, 3] + 1) * np.tanh(cell[:count])
        outputs[end - count : end] = hidden[:count]
    return outputs, hidden


@cache
def _load_network(directory: Path) -> tuple[list[_Layer], np.ndarray, np.ndarray]:
    content = VOICE_WEIGHTS.read_files(directory)[_CHECKPOINT_NAME]

    def read_array(offset: int, row_count: int, column_count: int) -> np.ndarray:
        values = np.frombuffer(content, "<f4", row_count * column_count, offset)
        return values.reshape(row_count, column_count).astype(np.float32)

    gate_scales = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), _WIDTH)
    matrices, offset = [], _LSTM_OFFSET
    for input_width in [_BAND_COUNT] + [_WIDTH] * (2 * _LAYER_COUNT - 1):
        matrix = read_array(offset, 4 * _WIDTH, input_width)
        matrices.append(np.ascontiguousarray(matrix.T * gate_scales))
        offset += matrix.nbytes
    biases = read_array(offset, 2 * _LAYER_COUNT, 4 * _WIDTH) * gate_scales
    return (
        list(map(_Layer, matrices[::2], matrices[1::2], biases[::2] + biases[1::2])),
        read_array(_OUTPUT_WEIGHT_OFFSET, _WIDTH, _WIDTH),
        read_array(_OUTPUT_BIAS_OFFSET, 1, _WIDTH),
    )
