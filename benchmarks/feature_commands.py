"""The command line of each feature, through the command, the hook and Python."""

import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from benchmarks.common import WORK_DIRECTORY, run_ffmpeg
from benchmarks.processes import Command
from benchmarks.programmes import Programme, build_short_programme

INTERFACES = "command", "hook", "python"
# The features from "report" to "paperwork" read the timeline that "dubs" writes.
FEATURE_NAMES = (
    *("dubs", "report", "export", "find", "paperwork"),
    *("script", "unscripted", "trimmed", "check", "sample", "match", "fit", "audition", "watch"),
)
_BIN_DIRECTORY = Path(sys.executable).parent
_OUTPUT_PATH, _PAGE_PATH = WORK_DIRECTORY / "out.otio", WORK_DIRECTORY / "out.html"
_TRIM_FRAMES = 5  # at 24 fps, which is no multiple of the 40 ms of an analysed frame
_EXIT_ON_SIGTERM = "import signal, sys; signal.signal(signal.SIGTERM, lambda *_: sys.exit()); "

type Commands = dict[str, Command]  # by interface


def build_cli_command(*arguments: object) -> Command:
    """The log of the command has the duration of each stage."""
    return Command([_BIN_DIRECTORY / "otio-vfa", *arguments, "--verbose"])


def build_feature_commands(programme: Programme, whisper: str) -> dict[str, Commands]:
    """Return the commands of each of `FEATURE_NAMES` on `programme`, with the model `whisper`."""
    annotated_path = WORK_DIRECTORY / f"{programme.name}.annotated.otio"
    whole_path, script_path = programme.write_timeline("whole"), programme.write_script()
    trimmed_path = programme.write_timeline("trimmed", _TRIM_FRAMES)
    return {
        "dubs": _build_dub_commands(programme, annotated_path, whisper),
        **_build_result_commands(annotated_path, programme.lines[0][2]),
        "script": build_annotate_commands(whole_path, whisper=whisper, transcript=script_path),
        "unscripted": build_annotate_commands(whole_path, whisper=whisper),
        "trimmed": build_annotate_commands(trimmed_path, whisper=whisper),
        "check": build_check_commands(programme),
        "sample": build_check_commands(programme, sample=max(programme.duration / 600, 0.25)),
        "match": _build_match_commands(programme),
        "fit": _build_fit_commands(programme),
        "audition": _build_audition_commands(programme),
        "watch": _build_watch_commands(whole_path, script_path, whisper),
    }


def build_annotate_commands(path: Path, **settings: object) -> Commands:
    return {
        "command": build_cli_command("annotate", path, "-o", _OUTPUT_PATH, *_to_options(settings)),
        "hook": _build_hook_command(path, **settings),
        "python": _build_python_command("annotate_file", path, _OUTPUT_PATH, settings=settings),
    }


def build_check_commands(programme: Programme, **settings: object) -> Commands:
    path, file_settings = programme.video_path, settings | {"dub": programme.dub_options}
    timeline_path = programme.write_timeline("dubbed", with_dubs=True)
    return {
        "command": build_cli_command("check", path, *_to_options(file_settings)),
        "hook": _build_hook_command(timeline_path, check="yes", dub="A2,A3,A4,A5", **settings),
        "python": _build_python_command("check_files", [path], settings=file_settings),
    }


def _build_dub_commands(programme: Programme, output_path: Path, whisper: str) -> Commands:
    """The heaviest job: five tracks are transcribed and scored, and the review page is written."""
    paths = programme.video_path, output_path
    settings = {"whisper": whisper, "dub": programme.dub_options}
    options = _to_options(settings | {"output": output_path, "report": _PAGE_PATH})
    timeline_path = programme.write_timeline("dubbed", with_dubs=True)
    return {
        "command": build_cli_command("annotate", programme.video_path, *options),
        "hook": _build_hook_command(timeline_path, whisper=whisper, dub="A2,A3,A4,A5"),
        "python": _build_python_command(
            "annotate_file", *paths, settings=settings, report=_PAGE_PATH
        ),
    }


def _build_result_commands(path: Path, line_text: str) -> dict[str, Commands]:
    subtitle_path, directory = WORK_DIRECTORY / "out.srt", WORK_DIRECTORY / "paperwork"
    word = max(line_text.split(), key=len)
    return {
        "report": {
            "command": build_cli_command("report", path, "-o", _PAGE_PATH),
            "python": _build_python_command("write_report", [path], _PAGE_PATH),
        },
        "export": {
            "command": build_cli_command("export", path, "-o", subtitle_path),
            "python": _build_python_command("export_file", path, subtitle_path),
        },
        "find": {
            "command": build_cli_command("find", word, path),
            "python": _build_python_command("find", word, [path]),
        },
        "paperwork": {
            "command": build_cli_command("paperwork", path, "-o", directory),
            "python": _build_python_command("write_paperwork", path, directory),
        },
    }


def _build_match_commands(programme: Programme) -> Commands:
    """The 3 s clip is searched for in its own audio and the dubs of `programme`."""
    video_path = build_short_programme().video_path
    audio_paths = [run_ffmpeg("rush.wav", "-i", video_path), *(path for path, _ in programme.dubs)]
    options = _to_options({"sound": audio_paths, "output": _OUTPUT_PATH})
    return {
        "command": build_cli_command("match", video_path, *options),
        "python": _build_python_command("match", [video_path], audio_paths, _OUTPUT_PATH),
    }


def _build_fit_commands(programme: Programme) -> Commands:
    """Each clip of the first dub is fitted to the original."""
    path = programme.write_timeline("dubbed", with_dubs=True)
    return {
        "command": build_cli_command("fit", path, "A2", "-o", _OUTPUT_PATH),
        "python": _build_python_command("fit_timeline", path, "A2", _OUTPUT_PATH),
    }


def _build_audition_commands(programme: Programme) -> Commands:
    paths, settings = (programme.video_path, programme.write_subtitles()), {"language": "en"}
    return {
        "command": build_cli_command("audition", *paths, *_to_options(settings)),
        "python": _build_python_command("audition_cues", *paths, settings=settings),
    }


def _build_watch_commands(timeline_path: Path, script_path: Path, whisper: str) -> Commands:
    """They run until the timeline has its markers and its review page."""
    directory, settings = WORK_DIRECTORY / "watched", {"whisper": whisper}

    def prepare_directory() -> None:
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        shutil.copy(timeline_path, directory / "cut.otio")
        shutil.copy(script_path, directory / "cut.txt")

    def is_done() -> bool:
        if error_paths := list(directory.glob("*.problem.txt")):
            raise RuntimeError(error_paths[0].read_text("utf-8"))
        return any(directory.glob("*.html")) and not any(directory.glob("*.working.txt"))

    commands = {
        "command": build_cli_command("watch", directory, *_to_options(settings | {"settle": 0.1})),
        "python": _build_python_command("watch", directory, settings=settings, settle=0.1),
    }
    return {
        interface: Command(command.arguments, prepare_directory, is_done)
        for interface, command in commands.items()
    }


def _to_options(settings: dict[str, object]) -> list[str]:
    return [
        f"--{name}={item}"
        for name, value in settings.items()
        for item in (value if isinstance(value, list) else [value])
    ]


def _build_hook_command(path: Path, **settings: object) -> Command:
    arguments: list[object] = [_BIN_DIRECTORY / "otioconvert", "-i", path, "-o", _OUTPUT_PATH]
    for text in ("otio_vfa=read", *(f"otio_vfa_{key}={value}" for key, value in settings.items())):
        arguments += ["-H", text]
    return Command(arguments)


def _build_python_command(
    function_name: str, *arguments: object, settings: dict | None = None, **keywords: object
) -> Command:
    texts: Iterable[str] = (
        *map(repr, arguments),
        *(f"{name}={value!r}" for name, value in keywords.items()),
        *([f"settings=otio_vfa.Settings.from_mapping({settings!r})"] if settings else []),
    )
    imports = "import otio_vfa; from pathlib import PosixPath, WindowsPath; "
    call = f"otio_vfa.{function_name}({', '.join(texts)})"
    return Command([sys.executable, "-c", _EXIT_ON_SIGTERM + imports + call])
