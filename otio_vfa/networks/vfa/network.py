"""The VFA network: front end, encoder, and the three heads of section II-B.

The attribute names of submodules are tensor keys in model files, and must not be renamed.
"""

import torch
from torch import Tensor, nn

from otio_vfa.core.rates import FEATURE_FRAMES_PER_VIDEO_FRAME
from otio_vfa.language.phones import PHONE_CLASSES
from otio_vfa.networks.priors import Priors
from otio_vfa.networks.vfa.config import LipConfig
from otio_vfa.networks.vfa.conformer import CglBlock
from otio_vfa.networks.vfa.front_end import FrontEnd

# The token IDs are the phone class IDs, followed by these special tokens.
START_TOKEN, END_TOKEN, PADDING_TOKEN = range(len(PHONE_CLASSES), len(PHONE_CLASSES) + 3)
_VOCABULARY_SIZE = PADDING_TOKEN + 1


class VfaNetwork(nn.Module):
    """The lip network for `config`. Call `front_end`, `encode`, and then one of the heads."""

    def __init__(self, config: LipConfig) -> None:
        super().__init__()
        self.config = config
        self.front_end = FrontEnd(config)
        self.dropout = nn.Dropout(config.dropout)
        self.blocks = nn.ModuleList(CglBlock(config) for _ in range(config.layers))
        self.frame_head = _build_head(config, len(PHONE_CLASSES))
        self.boundary_head = _build_head(config, 1)
        self.priors = Priors()
        if config.text_fraction:
            self.text_embedding = nn.Embedding(_VOCABULARY_SIZE, config.width)
        if self.predicts_silence:
            self.decoder_embedding = nn.Embedding(_VOCABULARY_SIZE, config.width)
            layer = nn.TransformerDecoderLayer(
                config.width, config.heads, config.expansion * config.width, batch_first=True
            )
            self.decoder = nn.TransformerDecoder(layer, config.decoder_layers)
            self.token_head = nn.Linear(config.width, _VOCABULARY_SIZE)

    @property
    def predicts_silence(self) -> bool:
        """Whether the network has the silence-aware text head."""
        return bool(self.config.text_fraction) and self.config.multi_task

    def encode(self, embeddings: Tensor, tokens: Tensor | None = None) -> Tensor:
        """Run the Conformer encoder.

        Args:
            embeddings: (batch, frames, width) output of the front end.
            tokens: (batch, tokens) text that starts with `START_TOKEN`, or None for no text.

        Returns:
            (batch, frames, width) encoded frames.
        """
        text = is_padding = None
        if self.config.text_fraction:
            if tokens is None:
                # Without a mask, torch does not import SymPy, which takes 1 s per worker.
                tokens = torch.full((len(embeddings), 1), START_TOKEN, device=embeddings.device)
            else:
                is_padding = tokens == PADDING_TOKEN
            text = self._add_positional_encoding(self.text_embedding(tokens))
            # Only the text needs absolute positions; self-attention has relative ones.
            embeddings = self._add_positional_encoding(embeddings)
        for block in self.blocks:
            embeddings = block(embeddings, text, is_padding)
        return embeddings

    def compute_frame_logits(self, encoded: Tensor) -> Tensor:
        """Return the logits (batch, feature frames, classes + 1) of `encoded` (batch, frames, width).

        The last column is from the boundary head, and the others are from the frame head.
        """
        batch_size, frame_count = encoded.shape[:2]
        head_logits = [
            head(encoded).view(batch_size, frame_count * self.config.subframes, -1)
            for head in (self.frame_head, self.boundary_head)
        ]
        repeat_count = FEATURE_FRAMES_PER_VIDEO_FRAME // self.config.subframes
        return torch.cat(head_logits, -1).repeat_interleave(repeat_count, 1)

    def compute_next_token_logits(self, encoded: Tensor, tokens: Tensor, prefix: Tensor) -> Tensor:
        """Run the silence-aware head.

        Args:
            encoded: (batch, frames, width) output of `encode`.
            tokens: (batch, tokens) text without silences.
            prefix: (batch, length) output tokens so far, with silences.

        Returns:
            (batch, length, vocabulary) logits of the token after each token of `prefix`.
        """
        text = self._add_positional_encoding(self.text_embedding(tokens))
        memory = torch.cat([text, encoded], dim=1)
        is_padding = nn.functional.pad(tokens == PADDING_TOKEN, (0, encoded.shape[1]))
        causal_mask = nn.Transformer.generate_square_subsequent_mask(prefix.shape[1], prefix.device)
        decoded = self.decoder(
            self._add_positional_encoding(self.decoder_embedding(prefix)),
            memory,
            tgt_mask=causal_mask,
            memory_key_padding_mask=is_padding,
            tgt_is_causal=True,
        )
        return self.token_head(decoded)

    def _add_positional_encoding(self, embeddings: Tensor) -> Tensor:
        length, width = embeddings.shape[1:]
        frequencies = 10_000 ** (-torch.arange(0, width, 2, device=embeddings.device) / width)
        angles = torch.arange(length, device=embeddings.device)[:, None] * frequencies
        return self.dropout(embeddings + torch.cat([angles.sin(), angles.cos()], dim=1))


def _build_head(config: LipConfig, output_count: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(config.width, 128),
        nn.ReLU(),
        nn.Dropout(config.head_dropout),
        nn.Linear(128, output_count * config.subframes),
    )
