"""Options that several subcommands share. Each sets the `Settings` field of its name."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from otio_vfa.core.errors import InputError
from otio_vfa.core.input_protection import protect_inputs
from otio_vfa.core.settings import (
    LIP_MODEL_PATHS,
    Aligner,
    Editor,
    FaceEngineName,
    MarkerKind,
    Metric,
    Settings,
    VisemeSet,
    WordSource,
)
from otio_vfa.engines.whisper_device import CPU_MODEL_ID, GPU_MODEL_ID
from otio_vfa.formats.registry import FORMATS


class InputPath(click.Path):
    """A path that no output of the command may replace."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        protect_inputs([value])
        return super().convert(value, param, ctx)


FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE: click.ParamType = InputPath(exists=True, dir_okay=False, path_type=Path)
DIRECTORY = click.Path(file_okay=False, path_type=Path)
EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)
EVIDENCE = click.Choice(get_args(WordSource))
FORMAT = click.Choice(list(FORMATS))
COUNT = click.IntRange(min=1)

_BACKSLASH_ADVICE = "Put Windows paths in 'single quotes'."

Decorator = Callable[[Any], Any]


def _parse_lip_model(
    context: click.Context, option: click.Parameter, value: str | None
) -> Path | None:
    return LIP_MODEL_PATHS.get(value or "") or EXISTING_FILE(value, option, context)


def combine(*decorators: Decorator) -> Decorator:
    """Return one decorator that applies `decorators`, in the order of a decorator stack."""

    def apply_decorators(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply_decorators


def _parse_marker_kinds(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> tuple[str, ...]:
    choice = click.Choice(get_args(MarkerKind), case_sensitive=False)
    kinds = (kind.strip() for value in values for kind in value.split(","))
    return tuple(choice.convert(kind, option, context) for kind in kinds)


class _OutputPathWithSuffix(click.Path):
    """An output path with a required suffix, so that a misplaced argument overwrites no input."""

    def __init__(self, *suffixes: str) -> None:
        super().__init__(dir_okay=False, path_type=Path)
        self._suffixes = suffixes

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if Path(value).suffix.lower() not in self._suffixes:
            self.fail(
                f"{value} is not the name of a file that ends in {self._suffixes[0]}.", param, ctx
            )
        return super().convert(value, param, ctx)


def _make_limit_option(name: str, description: str) -> Decorator:
    text = f"{description} Default: {getattr(Settings, name)}."
    return click.option(
        f"--{name.replace('_', '-')}", type=click.FloatRange(0), metavar="MS", help=text
    )


JSON_FILE, HTML_FILE = _OutputPathWithSuffix(".json"), _OutputPathWithSuffix(".html", ".htm")

inputs = click.argument(
    "inputs", metavar="INPUT...", nargs=-1, required=True, type=InputPath(path_type=Path)
)
annotated_sources = click.argument(
    "sources", metavar="ANNOTATED...", nargs=-1, required=True, type=EXISTING_FILE
)
limits = combine(
    _make_limit_option("limit_early", "Original audio fails if it is earlier than this."),
    _make_limit_option("limit_late", "Original audio fails if it is later than this."),
    _make_limit_option("dub_limit_early", "A whole dub fails if it is earlier than this."),
    _make_limit_option("dub_limit_late", "A whole dub fails if it is later than this."),
    click.option(
        "--fail-under",
        type=click.FloatRange(0, 100),
        metavar="SCORE",
        help="A line that scores less fails its track. `annotate` then exits with status 3 unless all pass.",
    ),
)
ratings_model = click.option(
    "--ratings-model", type=EXISTING_FILE, help="Score with a model from `calibrate`."
)
markers = click.option(
    "--markers",
    multiple=True,
    callback=_parse_marker_kinds,
    metavar="KIND,...",
    help=f"The kinds of marker to write: {', '.join(get_args(MarkerKind))}. "
    "Default: auto, which is words,sync in Resolve's timeline and lines,faults elsewhere.",
)
evidence = click.option(
    "--evidence",
    type=EVIDENCE,
    help="Time words from the audio or from the lips. Default: auto, which chooses for each line.",
)
lip_model = click.option(
    "--model",
    metavar="default|open|FILE",
    callback=_parse_lip_model,
    help="The model that reads lips. The default is for non-commercial use only. "
    "The open model allows commercial use, and is less accurate.",
)
adapt = click.option(
    "--adapt/--no-adapt",
    default=None,
    help="First fine-tune the lip model on the dialogue, and use the result if it is better.",
)
acoustic_model = click.option(
    "--sound-model",
    type=EXISTING_FILE,
    help="An acoustic model to use instead of the built-in one.",
)
device = click.option("--device", help="Where the networks run: cpu, cuda, cuda:1. Default: auto.")
rate = click.option(
    "--rate",
    type=click.FloatRange(1, 240),
    help="The frame rate of an input that does not state one, such as an EDL.",
)
transcript = click.option(
    "--transcript",
    multiple=True,
    metavar="[NAME=]FILE",
    help="A script, subtitles or a cue sheet for the whole timeline, or for the named clip or audio track.",
)
language = click.option(
    "--language",
    help="The main language, as a code such as de, ko or pt-BR. Default: detected.",
)
whisper = click.option(
    "--whisper",
    metavar="MODEL",
    help="The name or directory of the model that transcribes. "
    f"Default: auto, which is {GPU_MODEL_ID} on a GPU, and otherwise {CPU_MODEL_ID}.",
)
vocabulary = combine(
    click.option(
        "--vocabulary",
        multiple=True,
        metavar="TERM,...",
        help="Names and terms that guide transcription, as they should be spelled.",
    ),
    click.option(
        "--vocabulary-file", type=EXISTING_FILE, help="A text file of such terms, one on each line."
    ),
)
aligner = combine(
    click.option(
        "--aligner",
        type=click.Choice(get_args(Aligner)),
        help="The engine that aligns words to audio. Default: built-in.",
    ),
    click.option("--mfa-model", metavar="MODEL", help="MFA's acoustic model, as a file or a name."),
    click.option(
        "--mfa-dictionary", metavar="DICTIONARY", help="MFA's dictionary, as a file or a name."
    ),
)
speaker_count = click.option(
    "--speaker-count",
    type=click.IntRange(0),
    metavar="COUNT",
    help="How many people speak. With 0, only scripts name speakers. Default: detected.",
)
speaker_name = click.option(
    "--speaker-name",
    multiple=True,
    metavar="LABEL=NAME",
    help="Name a speaker: 1=Anna renames Speaker 1. Give it once for each speaker.",
)
audio_tracks = combine(
    click.option(
        "--track",
        "--original",
        metavar="TRACK[=LANGUAGE]",
        help="The audio track that holds the original dialogue, such as A1=en.",
    ),
    click.option(
        "--dub",
        multiple=True,
        metavar="TRACK|FILE[=LANGUAGE]",
        help="A dub: an audio track of a timeline, such as A2=fr, or an audio file that starts "
        "with a media file, such as de.wav=de. Give it once for each dub.",
    ),
    click.option("--stream", type=COUNT, help="The audio stream of each file, counted from 1."),
    click.option("--channel", type=COUNT, help="The channel of that stream, counted from 1."),
)
linking = combine(
    click.option(
        "--search", multiple=True, type=EXISTING_DIRECTORY, help="A directory to search for media."
    ),
    click.option(
        "--path-map", multiple=True, metavar="FROM=TO", help="Replace the start of media paths."
    ),
)
timecode = combine(
    click.option(
        "--start", metavar="TIMECODE", help="The first frame's timecode. Default: the timeline's."
    ),
    click.option(
        "--drop-frame/--non-drop-frame",
        default=None,
        help="How 29.97 timecode counts. Default: as the timeline suggests.",
    ),
)
output_style = combine(
    speaker_name,
    markers,
    click.option(
        "--for",
        "editor",
        type=click.Choice(get_args(Editor)),
        help="Place markers as this editor needs, and write the file that it imports. "
        "Default: the editor that the timeline came from, or else resolve.",
    ),
    timecode,
    click.option(
        "--subtitle-track",
        metavar="TRACK",
        help="The audio track whose words SRT and WebVTT hold, such as a dub. Default: the dialogue.",
    ),
    click.option(
        "--subtitle-speakers",
        is_flag=True,
        default=None,
        help="Show the speaker's name in subtitles where the speaker changes.",
    ),
    click.option(
        "--word-times",
        is_flag=True,
        default=None,
        help="Put each word's time in WebVTT cues. In SRT, give each word its own cue.",
    ),
    click.option(
        "--offset", type=float, metavar="SECONDS", help="Added to subtitle times, which start at 0."
    ),
    click.option(
        "--reading-speed",
        type=click.FloatRange(1),
        metavar="CHARACTERS",
        help="The maximum characters per second of a subtitle. Default: 20.",
    ),
    click.option(
        "--shortest-cue",
        type=click.FloatRange(0),
        metavar="SECONDS",
        help="The minimum duration of a subtitle. Default: 1.",
    ),
    click.option(
        "--cue-gap",
        type=click.IntRange(0),
        metavar="FRAMES",
        help="The minimum gap between subtitles. Default: 2.",
    ),
)
phovis = combine(
    click.option(
        "--visemes",
        type=click.Choice(get_args(VisemeSet)),
        help="The groups of lip shapes that PhoVis's distance uses. Default: 6.",
    ),
    click.option(
        "--metric",
        type=click.Choice(get_args(Metric)),
        help="How PhoVis's distance is measured. Default: l2.",
    ),
)
faces = click.option(
    "--faces",
    type=click.Choice(get_args(FaceEngineName)),
    help="The engine that detects and tracks faces. Default: mediapipe.",
)
workers = click.option(
    "--workers",
    type=COUNT,
    help="The most clips that are read at once. Default: one per core, up to 8.",
)
compute = combine(
    faces,
    device,
    workers,
    click.option(
        "--proxies/--no-proxies",
        default=None,
        help="Analyse a clip's proxy where its faces are large enough. Default: on.",
    ),
    click.option("--cache/--no-cache", default=None, help="Reuse earlier analysis. Default: on."),
)


cluster = combine(
    click.option("--scheduler", metavar="ADDRESS", help="Send the work to this Dask scheduler."),
    click.option(
        "--worker-path-map",
        multiple=True,
        metavar="HERE=THERE",
        help="Replace the start of media paths on the workers.",
    ),
    click.option("--tls-ca", type=EXISTING_FILE, help="The cluster's certificate authority."),
    click.option("--tls-cert", type=EXISTING_FILE, help="This client's certificate."),
    click.option("--tls-key", type=EXISTING_FILE, help="This client's key."),
)
config = click.option(
    "--config", type=EXISTING_FILE, help="A TOML file of settings, which options override."
)


def build_settings(option_values: dict[str, Any]) -> Settings:
    """Return the settings of the `--config` file, overridden by the options that were passed.

    Raises `click.UsageError` for an invalid value or combination.
    """
    overrides = {name: value for name, value in option_values.items() if value not in (None, ())}
    path = overrides.pop("config", None)
    try:
        # Merged before validation, since an option may complete a combination in the file.
        return Settings.from_mapping((_read_config(path) if path else {}) | overrides)
    except InputError as error:
        raise click.UsageError(f"With {path}: {error}" if path else str(error)) from error


def _read_config(path: Path) -> dict[str, Any]:
    from otio_vfa.core.text_files import read_text

    try:
        values = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{error}. {_BACKSLASH_ADVICE}") from error
    items = (
        item
        for value in values.values()
        for item in (value if isinstance(value, list) else [value])
    )
    if any(character in str(item) for item in items for character in "\b\f\n\r\t"):
        raise InputError(
            f"A backslash was parsed as an escape for a control character. {_BACKSLASH_ADVICE}"
        )
    return values
