"""Inference with a trained lip model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from otio_vfa.alignment.calibration import LipCalibration
from otio_vfa.alignment.refinement import WordBoundaries
from otio_vfa.core.rates import FEATURE_FRAMES_PER_VIDEO_FRAME
from otio_vfa.core.serialization import deserialize
from otio_vfa.language.phones import PHONE_CLASSES, SILENCE
from otio_vfa.language.segmentation import Word
from otio_vfa.networks.device import enable_mixed_precision, resolve_device
from otio_vfa.networks.header import read_header
from otio_vfa.networks.model_file import load_model
from otio_vfa.networks.vfa.config import LipConfig
from otio_vfa.networks.vfa.network import END_TOKEN, START_TOKEN, VfaNetwork
from otio_vfa.networks.vfa.viterbi import Token, decode_viterbi

# The uint8 crops (frames, size, size) of consecutive frames of one face, and their geometry features.
type MouthSequence = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class LipReaderOptions:
    """Parameters of lip model inference.

    Attributes:
        viseme_weight: Weight of a viseme's ratio in the ratios of its phones, so that phones that
            are rare in the training data are not excluded.
        silence_override_cost_nats: Cost of contradicting the silence-aware head.
        expected_error_feature_frames: Error reported for every word by Algorithm 1, which has no
            posterior to compute it from.
        cpu_batch_frames: Video frames per front end batch on a CPU.
        gpu_batch_frames: The same on a GPU.
    """

    viseme_weight: float = 0.3
    silence_override_cost_nats: float = 8.0
    expected_error_feature_frames: float = 6.0
    cpu_batch_frames: int = 128
    gpu_batch_frames: int = 4096


DEFAULT_LIP_READER_OPTIONS = LipReaderOptions()


class LipReader:
    """Runs a trained `network`. An instance is thread-safe."""

    def __init__(
        self, network: VfaNetwork, options: LipReaderOptions = DEFAULT_LIP_READER_OPTIONS
    ) -> None:
        self.network, self.config, self._options = network, network.config, options
        self._device = network.priors.shares.device
        is_cuda = self._device.type == "cuda"
        self._batch_frames = options.gpu_batch_frames if is_cuda else options.cpu_batch_frames

    @classmethod
    def load(cls, path: Path, device: str = "cpu") -> Self:
        """Load the model file `path` onto `device`. Raises `ModelError` if either is unusable."""
        config = read_header(path, LipCalibration).config
        network = load_model(path, lambda: VfaNetwork(deserialize(config, LipConfig)))
        return cls(network.to(resolve_device(device)))

    def embed(self, sequences: Sequence[MouthSequence]) -> list[np.ndarray]:
        """Return the embeddings (frames, width) of each of `sequences`, which may be of any tracks."""
        batch_indices = np.cumsum([len(crops) for crops, _ in sequences]) // self._batch_frames
        embeddings = []
        for _, batch in groupby(zip(batch_indices, sequences, strict=True), lambda pair: pair[0]):
            embeddings += self._embed_batch([sequence for _, sequence in batch])
        return embeddings

    @torch.inference_mode()
    def _embed_batch(self, sequences: list[MouthSequence]) -> list[np.ndarray]:
        front_end, margin = (
            self.network.front_end,
            (self.config.crop_size - self.config.input_size) // 2,
        )
        centre = slice(margin, margin + self.config.input_size)
        inputs = (self._to_tensor(crops[None, :, centre, centre]) / 255 for crops, _ in sequences)
        images = torch.cat([front_end.stack_frames(crops) for crops in inputs])
        with enable_mixed_precision(self._device):
            image_embeddings = torch.cat(
                [front_end.embed_images(batch) for batch in images.split(self._batch_frames)]
            ).split([len(crops) for crops, _ in sequences])
            outputs = [
                front_end.add_geometry(embeddings, self._to_tensor(geometry[None]))[0]
                for embeddings, (_, geometry) in zip(image_embeddings, sequences, strict=True)
            ]
        return [embeddings.float().cpu().numpy() for embeddings in outputs]

    def compute_log_likelihood_ratios(self, tracks: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Compute phone log-likelihood ratios without a text, in overlapping windows.

        Args:
            tracks: The embeddings (frames, width) of each face track.

        Returns:
            (feature frames, classes + 1) for each track; the last column is for a phone change.
        """
        windows_by_length: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for track_index, embeddings in enumerate(tracks):
            length = min(self.config.window_frames, len(embeddings))
            # Consecutive windows overlap by at least a third.
            window_count = 1 + -(-(len(embeddings) - length) * 3 // (2 * length))
            starts = np.linspace(0, len(embeddings) - length, window_count).round().astype(int)
            windows_by_length[length] += [(track_index, start) for start in starts]
        output_lengths = [FEATURE_FRAMES_PER_VIDEO_FRAME * len(embeddings) for embeddings in tracks]
        sums = [np.zeros((length, len(PHONE_CLASSES) + 1), np.float32) for length in output_lengths]
        weights = [np.zeros((length, 1), np.float32) for length in output_lengths]
        for length, windows in windows_by_length.items():
            taper = np.hanning(length * FEATURE_FRAMES_PER_VIDEO_FRAME + 2)[1:-1, None]
            batch_ratios = self._compute_window_ratios(
                np.stack([tracks[index][start : start + length] for index, start in windows])
            )
            for (track_index, start), window_ratios in zip(windows, batch_ratios, strict=True):
                frames = slice(
                    FEATURE_FRAMES_PER_VIDEO_FRAME * start,
                    FEATURE_FRAMES_PER_VIDEO_FRAME * (start + length),
                )
                sums[track_index][frames] += taper * window_ratios
                weights[track_index][frames] += taper
        return [total / weight for total, weight in zip(sums, weights, strict=True)]

    @torch.inference_mode()
    def _compute_window_ratios(self, windows: np.ndarray) -> np.ndarray:
        network, viseme_weight = self.network, self._options.viseme_weight
        with enable_mixed_precision(self._device):
            logits = network.compute_frame_logits(network.encode(self._to_tensor(windows)))
        return (
            network.priors.compute_log_likelihood_ratios(
                logits, viseme_weight, self.config.sharpness
            )
            .cpu()
            .numpy()
        )

    @torch.inference_mode()
    def align_as_published(
        self, embeddings: np.ndarray, words: Sequence[Word]
    ) -> list[WordBoundaries]:
        """Align as in the paper: all three heads receive the text, and Algorithm 1 combines them.

        Args:
            embeddings: (frames, width) of one face.
            words: The words that are spoken in these frames, in order.

        Returns:
            The phone boundaries of each word, in feature frames from the start of `embeddings`.

        Raises:
            NoPathError: `words` have more phones than there are feature frames.
        """
        class_ids = [phone.class_id for word in words for phone in word.phones]
        text = torch.tensor([[START_TOKEN, *class_ids, END_TOKEN]], device=self._device)
        encoded = self.network.encode(self._to_tensor(embeddings[None]), text)
        stride = FEATURE_FRAMES_PER_VIDEO_FRAME // self.config.subframes
        logits = self.network.compute_frame_logits(encoded)[0, ::stride].cpu()
        if len(class_ids) > len(logits):
            # Fast speech has phones that are shorter than a video frame.
            logits, stride = logits.repeat_interleave(stride, 0), 1
        tokens, silences = [], self._predict_silences(encoded, text, words)
        for word, silence in zip([*words, None], silences, strict=True):
            tokens += [silence, *(Token(phone.class_id) for phone in (word.phones if word else ()))]
        log_probabilities = logits[:, :-1].log_softmax(-1).numpy()
        boundary_probabilities = logits[:, -1].sigmoid().numpy() * self.config.multi_task
        boundaries = decode_viterbi(log_probabilities, tokens, boundary_probabilities)
        split_indices = np.cumsum([len(word.phones) + 1 for word in words])
        return [
            WordBoundaries(
                stride * word_boundaries * 1.0, self._options.expected_error_feature_frames
            )
            for word_boundaries in np.split(boundaries[1:], split_indices)[:-1]
        ]

    def _predict_silences(
        self, encoded: Tensor, text: Tensor, words: Sequence[Word]
    ) -> list[Token]:
        """Return an optional silence before each of `words`, and one after the last.

        Decoding is constrained to emit either silence or the next word.
        """
        if not self.network.predicts_silence:
            return [Token(SILENCE, 0, 0)] * (len(words) + 1)
        prefix, silences, cost = [START_TOKEN], [], self._options.silence_override_cost_nats
        for class_ids in [
            *([phone.class_id for phone in word.phones] for word in words),
            [END_TOKEN],
        ]:
            prefix_batch = torch.tensor([prefix], device=self._device)
            logits = self.network.compute_next_token_logits(encoded, text, prefix_batch)[0, -1]
            is_silent = bool(logits[SILENCE] > logits[class_ids[0]])
            prefix += [SILENCE] * is_silent + class_ids
            log_weights = (0, -cost) if is_silent else (-cost, 0)
            silences.append(Token(SILENCE, *log_weights))
        return silences

    def _to_tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self._device).float()
