"""The settings that the command, the hooks and the Python API share.

The command reference describes each field, under its option's name.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from otio_vfa.core.errors import ArgumentError
from otio_vfa.core.speaker_names import SpeakerNames
from otio_vfa.core.timecode import is_timecode

WordSource = Literal["auto", "lips", "audio"]
MarkerKind = Literal["auto", "words", "lines", "phones", "sync", "faults", "decisions"]
VisemeSet = Literal["6", "8", "all"]
Metric = Literal["l2", "cosine", "chebyshev", "correlation"]
FaceEngineName = Literal["mediapipe", "face-alignment"]
Editor = Literal["resolve", "premiere", "avid", "finalcut", "kdenlive"]
Aligner = Literal["built-in", "mfa", "pocketsphinx"]
PositiveInt = Annotated[int, msgspec.Meta(ge=1)]
NonNegativeFloat = Annotated[float, msgspec.Meta(ge=0, le=1e6)]

MODEL_DIRECTORY = Path(str(resources.files("otio_vfa.models")))
LIP_MODEL_PATHS = {
    "default": MODEL_DIRECTORY / "lips.safetensors",
    "open": MODEL_DIRECTORY / "open.safetensors",
}

MAX_DEFAULT_WORKER_COUNT = 8
_FIELD_BY_ALIAS = {"for": "editor", "original": "track"}
_BOOLEAN_BY_WORD = {"yes": True, "no": False}


@dataclass(frozen=True, kw_only=True)
class MediaSettings:
    search: tuple[Path, ...] = ()
    path_map: tuple[str, ...] = ()  # FROM=TO
    relink: bool = False
    proxies: bool = True
    rate: Annotated[float, msgspec.Meta(ge=1, le=240)] | None = None
    stream: PositiveInt | None = None
    channel: PositiveInt | None = None


@dataclass(frozen=True, kw_only=True)
class RoleSettings:
    language: str | None = None
    track: str | None = None  # of the original dialogue: TRACK or TRACK=LANGUAGE
    dub: tuple[str, ...] = ()  # TRACK or TRACK=LANGUAGE


@dataclass(frozen=True, kw_only=True)
class WordSettings:
    evidence: WordSource = "auto"
    transcript: tuple[str, ...] = ()  # FILE for the whole timeline, or CLIP=FILE
    whisper: str = "auto"  # by whether Whisper can use a GPU
    vocabulary: tuple[str, ...] = ()
    vocabulary_file: Path | None = None
    aligner: Aligner = "built-in"
    mfa_model: str | None = None
    mfa_dictionary: str | None = None


@dataclass(frozen=True, kw_only=True)
class SpeakerSettings:
    speaker_count: Annotated[int, msgspec.Meta(ge=0, le=1000)] | None = None  # 0 identifies nobody
    speaker_name: tuple[str, ...] = ()  # LABEL=NAME


@dataclass(frozen=True, kw_only=True)
class SyncSettings:
    visemes: VisemeSet = "6"
    metric: Metric = "l2"
    ratings_model: Path | None = None
    fix_sync: bool = False
    fix_dubs: bool = False


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    stretch_limit: Annotated[float, msgspec.Meta(ge=0, le=100)] = 35  # percent, slower or faster
    translated: bool = False


@dataclass(frozen=True, kw_only=True)
class VerdictSettings:
    # Milliseconds. ITU-R BT.1359 accepts 90 early and 185 late, and we measure to within 20.
    limit_early: NonNegativeFloat = 110
    limit_late: NonNegativeFloat = 205
    dub_limit_early: NonNegativeFloat = 300
    dub_limit_late: NonNegativeFloat = 400
    fail_under: Annotated[float, msgspec.Meta(ge=0, le=100)] | None = None
    check: bool = False  # a hook checks sync instead of annotating
    # Minutes of video that `check` analyses.
    sample: Annotated[float, msgspec.Meta(ge=0.25, le=1e6)] | None = None


@dataclass(frozen=True, kw_only=True)
class MarkerSettings:
    markers: tuple[MarkerKind, ...] = ("auto",)
    editor: Editor | None = None  # by default, the one that the timeline came from
    start: str | None = None  # timecode of the first frame, overriding the timeline's
    drop_frame: bool | None = None


@dataclass(frozen=True, kw_only=True)
class SubtitleSettings:
    subtitle_track: str | None = None  # an audio track; by default, the timeline's dialogue
    subtitle_speakers: bool = False
    word_times: bool = False
    offset: Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)] = 0.0  # seconds added to subtitle times
    reading_speed: Annotated[float, msgspec.Meta(ge=1, le=1e6)] = 20.0  # characters per second
    shortest_cue: NonNegativeFloat = 1.0  # seconds
    cue_gap: Annotated[int, msgspec.Meta(ge=0)] = 2  # frames


@dataclass(frozen=True, kw_only=True)
class ComputeSettings:
    model: Path = LIP_MODEL_PATHS["default"]  # a file, or a name in LIP_MODELS
    adapt: bool = False  # `annotate` and `check` first fine-tune `model` on their inputs
    sound_model: Path = MODEL_DIRECTORY / "sound.safetensors"
    faces: FaceEngineName = "mediapipe"
    device: str = "auto"
    workers: PositiveInt | None = None
    cache: bool = True
    scheduler: str | None = None
    worker_path_map: tuple[str, ...] = ()  # HERE=THERE
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None

    @property
    def worker_count(self) -> int:
        return self.workers or min(os.cpu_count() or 1, MAX_DEFAULT_WORKER_COUNT)

    @property
    def local_device(self) -> str:
        """With a scheduler, `device` names the workers' GPUs, which this machine may lack."""
        return "auto" if self.scheduler and self.device.startswith("cuda") else self.device


@dataclass(frozen=True, kw_only=True)
class Settings(
    ComputeSettings,
    SubtitleSettings,
    MarkerSettings,
    VerdictSettings,
    FitSettings,
    SyncSettings,
    SpeakerSettings,
    WordSettings,
    RoleSettings,
    MediaSettings,
):
    """Values may be loosely typed, such as a path or a number given as text.

    The constructor raises `OtioVfaError` for an invalid value or combination.
    """

    @property
    def input_paths(self) -> list[Path]:
        """The paths of the input files that these settings name."""
        dubs = (option_value.partition("=")[0] for option_value in self.dub)
        models = self.model, self.sound_model, self.ratings_model, self.mfa_model
        other_files = (
            self.vocabulary_file,
            self.mfa_dictionary,
            self.tls_ca,
            self.tls_cert,
            self.tls_key,
        )
        return [
            *self.transcript_paths,
            *(Path(name) for name in (*dubs, *models, *other_files) if name),
        ]

    @property
    def transcript_paths(self) -> list[Path]:
        return [parse_transcript_option(option_value)[1] for option_value in self.transcript]

    @classmethod
    def from_mapping(cls, mapping: Mapping[str, Any]) -> "Settings":
        """Parse hook arguments, environment variables or TOML, where a list may be written `a,b`.

        Raises `ArgumentError` for an unknown key or an invalid value.
        """
        types = {field.name: field.type for field in fields(cls)}
        values: dict[str, Any] = {}
        for key, value in mapping.items():
            name = _FIELD_BY_ALIAS.get(key, key).replace("-", "_")
            if name not in types:
                raise ArgumentError(f"There is no setting '{key}'. There are: {', '.join(types)}.")
            if get_origin(types[name]) is tuple and not isinstance(value, list | tuple | Mapping):
                value = [item.strip() for item in str(value).split(",") if item]
            is_flag = bool in (types[name], *get_args(types[name]))
            values[name] = _BOOLEAN_BY_WORD.get(str(value).lower(), value) if is_flag else value
        return cls(**values)

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            try:
                converted = msgspec.convert(
                    _to_strings(value),
                    field.type,
                    strict=False,
                    dec_hook=lambda path_type, text: path_type(text),
                )
            except msgspec.ValidationError as error:
                remedy = _suggest_remedy(field.type, value) or error
                raise ArgumentError(
                    f"The setting {field.name} cannot be {value!r}. {remedy}."
                ) from error
            object.__setattr__(self, field.name, converted)
        object.__setattr__(self, "model", LIP_MODEL_PATHS.get(str(self.model), self.model))
        self._validate_constraints()

    def _validate_constraints(self) -> None:
        """Check what the fields' types cannot express."""
        SpeakerNames(self.speaker_name)
        if self.start is not None and not is_timecode(self.start):
            raise ArgumentError(
                f"The setting start cannot be {self.start!r}. It is not a timecode, such as 01:00:00:00."
            )
        if self.fix_dubs and not self.fix_sync:
            raise ArgumentError("The setting fix_dubs (--fix-dubs) needs fix_sync (--fix-sync).")
        if self.adapt and self.scheduler:
            raise ArgumentError(
                "The setting adapt (--adapt) cannot be used with scheduler (--scheduler), whose "
                "workers cannot read a temporary model. Run `otio-vfa adapt`, and give --model."
            )
        for name in ("path_map", "worker_path_map"):
            if malformed := [entry for entry in getattr(self, name) if "=" not in entry]:
                raise ArgumentError(
                    f"The setting {name} cannot hold {malformed[0]!r}. Use the form FROM=TO."
                )


def _to_strings(value: Any) -> Any:
    if isinstance(value, Mapping):
        return [f"{key}={item}" for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [_to_strings(item) for item in value]
    return None if value is None else str(value)


def _suggest_remedy(expected_type: Any, value: Any) -> str | None:
    if get_origin(expected_type) is tuple:
        if isinstance(value, str):
            return f"It takes a list, such as [{value!r}]"
        expected_type = get_args(expected_type)[0]
    if get_origin(expected_type) is Union:  # an optional value
        expected_type = get_args(expected_type)[0]
    return (
        f"Choose from {', '.join(get_args(expected_type))}"
        if get_origin(expected_type) is Literal
        else None
    )


def parse_transcript_option(option_value: str) -> tuple[str | None, Path]:
    """Return the clip name and the path in `CLIP=FILE`, or `None` and the path for `FILE`."""
    name, _, file = option_value.partition("=")
    return (
        (name, Path(file))
        if file and not Path(option_value).is_file()
        else (None, Path(option_value))
    )
