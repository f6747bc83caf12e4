"""Conversion of a Whisper model to CTranslate2's 8-bit format, with a cache of the results."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from otio_vfa.core.atomic import get_cache_directory
from otio_vfa.engines.whisper_download import download_snapshot, find_cached_snapshot

SILENCE_FILE = "silence.npy"  # the encoder's output for a silent window
WINDOW_POSITIONS = 1500  # encoder positions per 30 s
_SILENCE_LOG_MEL = -0.7  # the value of padding in the features of typical speech
_CONVERSION_VERSION = 2  # increment when the output of `_convert_model` changes


def compute_fingerprint(name: str) -> str:
    """Return a cache key for the model `name`. For a directory, it changes when its weights do."""
    files = [*sorted(Path(name).glob("*.safetensors")), *Path(name).glob("model.bin")]
    file_stats = [
        (file.resolve(), file.stat().st_size, file.stat().st_mtime_ns)
        for file in files
        if file.is_file()
    ]
    return f"{_CONVERSION_VERSION} {file_stats or name}"


def is_available_offline(name: str) -> bool:
    """Return whether the model `name` can be loaded without a download."""
    return (
        Path(name).is_dir()
        or _get_cache_path(name).is_dir()
        or find_cached_snapshot(name) is not None
    )


@contextmanager
def open_converted_model(name: str) -> Iterator[Path]:
    """Yield the directory of the converted model, which is valid inside the `with` block.

    Args:
        name: A Hugging Face model ID, or a directory in the published or the converted format.

    Raises:
        OSError: The model cannot be downloaded or read. A corrupt one can raise any exception.
    """
    directory = Path(name) if (Path(name) / SILENCE_FILE).is_file() else _get_cache_path(name)
    if directory.is_dir():
        yield directory
        return
    source = (
        Path(name) if Path(name).is_dir() else find_cached_snapshot(name) or download_snapshot(name)
    )
    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(directory.with_suffix(".lock")).acquire()
    except OSError:  # without a writable cache, every run converts the model
        with tempfile.TemporaryDirectory(prefix="otio-vfa-") as temporary_directory:
            yield _convert_model(source, Path(temporary_directory))
        return
    with lock:
        if not directory.is_dir():  # another process may have converted it while holding the lock
            _convert_model(source, directory.with_suffix(".part")).rename(directory)
    yield directory


def _get_cache_path(name: str) -> Path:
    return (
        get_cache_directory()
        / "whisper"
        / hashlib.sha256(compute_fingerprint(name).encode()).hexdigest()[:16]
    )


def _convert_model(source: Path, target: Path) -> Path:
    target.mkdir(exist_ok=True)
    _build_spec(source).save(str(target))
    np.save(target / SILENCE_FILE, _encode_silence(target))
    return target


def _build_spec(source: Path) -> Any:
    """CTranslate2's converter is not used: it requires transformers, and loads the model as float32."""
    from ctranslate2.specs import WhisperSpec

    config = json.loads((source / "config.json").read_bytes())
    config |= _read_optional_json(source / "generation_config.json")
    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    _copy_weights(spec, _make_tensor_reader(source))
    token_ids = _read_token_ids(source)
    tokens = {token_id: token for token, token_id in token_ids.items()}
    # Older vocabularies lack the timestamp tokens, which are never generated here.
    spec.register_vocabulary(
        [tokens.get(index, f"<|{index}|>") for index in range(config["vocab_size"])]
    )
    spec.config.suppress_ids = config.get("suppress_tokens") or []
    spec.config.suppress_ids_begin = config.get("begin_suppress_tokens") or []
    spec.config.lang_ids = list(
        range(token_ids["<|startoftranscript|>"] + 1, token_ids["<|translate|>"])
    )
    spec.validate()
    spec.optimize(quantization="int8")
    return spec


def _read_token_ids(source: Path) -> dict[str, int]:
    if tokenizer := _read_optional_json(source / "tokenizer.json"):
        added_tokens = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
        return tokenizer["model"]["vocab"] | added_tokens
    vocabulary = json.loads((source / "vocab.json").read_bytes())
    return vocabulary | _read_optional_json(source / "added_tokens.json")


def _read_optional_json(file: Path) -> dict[str, Any]:
    return json.loads(file.read_bytes()) if file.is_file() else {}


def _encode_silence(directory: Path) -> np.ndarray:
    import ctranslate2

    model = ctranslate2.models.Whisper(str(directory), compute_type="auto", intra_threads=4)
    features = np.full((1, model.n_mels, 2 * WINDOW_POSITIONS), _SILENCE_LOG_MEL, np.float32)
    encoded = model.encode(ctranslate2.StorageView.from_array(features))
    return np.array(encoded)[0].astype(np.float16)


def _make_tensor_reader(source: Path) -> Callable[[str], np.ndarray]:
    from safetensors import safe_open

    files = {
        key: file
        for file in source.glob("*.safetensors")
        for key in safe_open(file, "pt").offset_keys()
    }

    def read_tensor(name: str) -> np.ndarray:
        if (key := f"model.{name}") not in files:
            raise ValueError(f"It has no weights for {name}.")
        # Reopening the file per tensor releases its mapped pages. Whisper was trained in float16.
        return safe_open(files[key], "pt").get_tensor(key).half().numpy()

    return read_tensor


def _copy_weights(spec: Any, read_tensor: Callable[[str], np.ndarray]) -> None:
    def copy_layer_norm(layer_spec: Any, name: str) -> None:
        layer_spec.gamma = read_tensor(f"{name}.weight")
        layer_spec.beta = read_tensor(f"{name}.bias")

    def copy_linear(layer_spec: Any, *names: str) -> None:
        weights = [read_tensor(f"{name}.weight") for name in names]
        biases = [
            np.zeros(len(weight), weight.dtype)
            if name.endswith("k_proj")
            else read_tensor(f"{name}.bias")
            for name, weight in zip(names, weights, strict=True)
        ]
        layer_spec.weight, layer_spec.bias = np.concatenate(weights), np.concatenate(biases)

    def copy_attention(layer_spec: Any, name: str, *fused_projections: str) -> None:
        copy_layer_norm(layer_spec.layer_norm, f"{name}_layer_norm")
        for layer, letters in zip(layer_spec.linear, fused_projections, strict=False):
            copy_linear(layer, *(f"{name}.{letter}_proj" for letter in letters))
        copy_linear(layer_spec.linear[-1], f"{name}.out_proj")

    for stack_name in ("encoder", "decoder"):
        stack = getattr(spec, stack_name)
        stack.position_encodings.encodings = read_tensor(f"{stack_name}.embed_positions.weight")
        copy_layer_norm(stack.layer_norm, f"{stack_name}.layer_norm")
        for index, layer in enumerate(stack.layer):
            name = f"{stack_name}.layers.{index}"
            copy_attention(layer.self_attention, f"{name}.self_attn", "qkv")
            if stack_name == "decoder":
                copy_attention(layer.attention, f"{name}.encoder_attn", "q", "kv")
            copy_layer_norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
            copy_linear(layer.ffn.linear_0, f"{name}.fc1")
            copy_linear(layer.ffn.linear_1, f"{name}.fc2")
    copy_linear(spec.encoder.conv1, "encoder.conv1")
    copy_linear(spec.encoder.conv2, "encoder.conv2")
    spec.decoder.embeddings.weight = read_tensor("decoder.embed_tokens.weight")
    spec.decoder.projection.weight = spec.decoder.embeddings.weight
