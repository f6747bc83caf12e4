"""The implementation of the scripts in `adapters` and `hooks`.

OTIO loads this module for every read and write, so slow imports are deferred until they are used.
"""

import inspect
import logging
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, WeakSet

from otio_vfa.core.errors import ArgumentError, InputError, NoEvidenceError, SyncError
from otio_vfa.core.input_protection import protect_inputs, require_not_input, track_inputs
from otio_vfa.core.settings import Settings
from otio_vfa.formats.registry import Export

if TYPE_CHECKING:
    from otio_vfa.timeline.linker import Linker
    from otio_vfa.workflows.check import Checked

_SWITCH_ARGUMENT = "otio_vfa"
_SWITCH_VARIABLE = "OTIO_VFA_HOOK"
_LINKER_ARGUMENTS = "media_linker_argument_map"
_last_linker: list[tuple[Mapping[str, Any], "Linker"]] = []
# OTIO runs the write hook again, without its arguments, for adapters that only write strings.
_annotated_for_write: WeakSet[Any] = WeakSet()
# By timeline: the base of its relative URLs, and the file that it was read from.
_base_directories: WeakKeyDictionary[Any, Path] = WeakKeyDictionary()
_source_paths: WeakKeyDictionary[Any, Path] = WeakKeyDictionary()

logger = logging.getLogger(__name__)


def copy_hook_arguments(arguments: Mapping[str, Any]) -> None:
    """After reading a file, OTIO gives `post_media_linker` the linker's arguments, not the hooks'."""
    if (linker_arguments := arguments.get(_LINKER_ARGUMENTS)) is not None:
        linker_arguments.update(
            {name: value for name, value in arguments.items() if name.startswith(_SWITCH_ARGUMENT)}
        )


def _get_path_being_read() -> Path | None:
    """OTIO tells no plugin which file it is reading, but the call that reads it is on the stack."""
    import opentimelineio as otio

    frame = inspect.currentframe()
    while frame and frame.f_code is not otio.adapters.Adapter.read_from_file.__code__:
        frame = frame.f_back
    path = frame and frame.f_locals.get("filepath")
    return Path(path).absolute() if isinstance(path, str | os.PathLike) else None


def _get_directory_being_read() -> Path | None:
    if not (path := _get_path_being_read()):
        return None
    return path if path.is_dir() else path.parent  # an .otiod bundle is a directory


def run_hook(event: str, timeline: Any, arguments: Mapping[str, Any]) -> Any:
    """Return an annotated copy of `timeline` if the hook is switched on for `event`, else `timeline`.

    `event` is "read" or "write". Raises `SyncError` if a sync gate is set and does not pass.
    """
    switch_value = str(
        arguments.get(_SWITCH_ARGUMENT, os.environ.get(_SWITCH_VARIABLE, ""))
    ).lower()
    switch_value = {"1": "read", "true": "read"}.get(switch_value, switch_value)
    if switch_value not in ("read", "write", "", "0", "false", "off"):
        raise InputError(
            f"The otio-vfa hook is switched to '{switch_value}'. Use read, write or off."
        )
    if (
        event == "read"
        and hasattr(timeline, "metadata")
        and (directory := _get_directory_being_read())
    ):
        _base_directories[timeline] = directory
        _source_paths[timeline] = _get_path_being_read() or directory
    if not switch_value:
        _reject_unswitched_gates(event, arguments)
    if event == "write" and switch_value in ("read", "write") and arguments.get("_filepath"):
        with track_inputs():  # OTIO's own adapter is about to write, bypassing our atomic writer
            _protect_references(timeline, *_parse_hook_arguments(timeline, arguments))
            require_not_input(Path(arguments["_filepath"]))
    if switch_value != event or timeline in _annotated_for_write:
        return timeline
    from otio_vfa.workflows.annotate import annotate
    from otio_vfa.workflows.check import check

    _keep_hook_lists_alive()
    settings, base_directory = _parse_hook_arguments(timeline, arguments)
    if settings.check:
        _require_pass(check(timeline, settings, base=base_directory))
        return timeline
    annotated = annotate(timeline, settings, base=base_directory)
    for clip in annotated.clips:
        if clip.result.reason:
            logger.warning("otio-vfa: %r %s: %r", clip.name, clip.result.status, clip.result.reason)
    if annotated.offline:
        logger.warning(
            "otio-vfa: a hook finds media by otio_vfa_base, otio_vfa_search or otio_vfa_path_map."
        )
    if settings.fail_under is not None:
        _require_pass(annotated.checked)
    _base_directories[annotated.timeline] = base_directory
    if timeline in _source_paths:
        _source_paths[annotated.timeline] = _source_paths[timeline]
    if event == "write":
        _annotated_for_write.add(annotated.timeline)
    return annotated.timeline


def _parse_hook_arguments(timeline: Any, arguments: Mapping[str, Any]) -> tuple[Settings, Path]:
    """Return the settings, and the directory where the timeline's relative URLs start."""
    from otio_vfa.timeline.linker import UNKNOWN_BASE_DIRECTORY

    values = _select_by_prefix(_SWITCH_VARIABLE + "_", os.environ) | _select_by_prefix(
        _SWITCH_ARGUMENT + "_", arguments
    )
    base_directory = Path(
        str(values.pop("base", _base_directories.get(timeline, UNKNOWN_BASE_DIRECTORY)))
    )
    return Settings.from_mapping(values), base_directory


def _reject_unswitched_gates(event: str, arguments: Mapping[str, Any]) -> None:
    """A sync gate that silently does not run would let every timeline through."""

    def has_gate(values: Mapping[str, Any]) -> bool:
        return (
            "fail_under" in values
            or Settings.from_mapping({"check": values.get("check", False)}).check
        )

    remedy = f"Add {_SWITCH_ARGUMENT}=read or {_SWITCH_ARGUMENT}=write, or set {_SWITCH_VARIABLE}."
    if has_gate(_select_by_prefix(_SWITCH_ARGUMENT + "_", arguments)):
        raise ArgumentError(
            f"{_SWITCH_ARGUMENT}_check and {_SWITCH_ARGUMENT}_fail_under need the switch. {remedy}"
        )
    # Variables also reach the reads of a program that switches the hook on for only some of them.
    if event == "read" and has_gate(_select_by_prefix(_SWITCH_VARIABLE + "_", os.environ)):
        logger.warning(
            "otio-vfa: sync is not checked, since the hook is not switched on. %s", remedy
        )


def _protect_references(timeline: Any, settings: Settings, base_directory: Path) -> None:
    from otio_vfa.workflows.inputs import OpenedInput

    protect_inputs(settings.input_paths)
    OpenedInput.from_root(timeline, base_directory, settings)  # protects what it refers to


def _require_pass(checked: "Checked") -> None:
    if checked.verdict != "pass":
        raise SyncError(f"The verdict on sync is '{checked.verdict}'. {' '.join(checked.reasons)}")


@cache
def _keep_hook_lists_alive() -> list[Any]:
    """Hold a reference to OTIO's hook lists: once a thread drops its own, others' become invalid."""
    import opentimelineio as otio

    return list(otio.plugins.ActiveManifest().hooks.values())


def _select_by_prefix(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values whose names start with `prefix`, by the rest of the name in lower case."""
    return {
        name.removeprefix(prefix).lower(): value
        for name, value in values.items()
        if name.startswith(prefix) and value is not None
    }


def link_clip(clip: Any, arguments: Mapping[str, Any]) -> Any:
    """Return a reference to the media file of `clip`, or `None` to leave the clip unchanged."""
    from otio_vfa.timeline.linker import relink_reference

    try:
        return relink_reference(clip.media_reference, _get_linker(arguments)(clip))
    except NoEvidenceError as error:
        logger.warning("otio-vfa: %r is not linked: %r", clip.name, str(error))
        return None


def _get_linker(arguments: Mapping[str, Any]) -> "Linker":
    """OTIO passes one map for all the clips of a read, so directories are listed once per read."""
    from otio_vfa.timeline.linker import UNKNOWN_BASE_DIRECTORY, Linker

    if not _last_linker or _last_linker[0][0] is not arguments:
        settings = Settings.from_mapping(
            {name: arguments[name] for name in ("search", "path_map") if name in arguments}
        )
        base_directory = Path(
            str(arguments.get("base") or _get_directory_being_read() or UNKNOWN_BASE_DIRECTORY)
        )
        _last_linker[:] = [(arguments, Linker(base_directory, settings.search, settings.path_map))]
    return _last_linker[0][1]


def export_to_string(timeline: Any, format_name: str, arguments: Mapping[str, Any]) -> str:
    """Return the stored results of `timeline` in the format `format_name`."""
    export = _build_export(timeline, format_name, arguments)
    if export.binary is not None:
        raise InputError(f"The format {format_name} is not text. Write it to a file.")
    return export.text


def _build_export(timeline: Any, format_name: str, arguments: Mapping[str, Any]) -> Export:
    from otio_vfa.formats.timeline_exports import build_adapter_exports, require_results
    from otio_vfa.timeline.linker import UNKNOWN_BASE_DIRECTORY
    from otio_vfa.timeline.staleness import invalidate_stale_results
    from otio_vfa.timeline.stored_speakers import rename_stored_speakers
    from otio_vfa.workflows.inputs import OpenedInput

    require_results(timeline, "The timeline")
    settings = Settings.from_mapping(arguments)
    opened = OpenedInput.from_root(
        timeline.clone(), _base_directories.get(timeline, UNKNOWN_BASE_DIRECTORY), settings
    )
    for flat in opened.flat_timelines:
        invalidate_stale_results(flat, opened.linker)
    rename_stored_speakers(opened.flat_timelines, settings.speaker_name)
    exports = build_adapter_exports(opened.root, format_name, settings)
    if len(exports) != 1:
        raise InputError(
            f"This format holds one timeline or source clip, not {len(exports)}. Use `otio-vfa export`."
        )
    return exports[0]


@track_inputs()
def export_to_file(
    timeline: Any, path: Path, format_name: str, arguments: Mapping[str, Any]
) -> None:
    from otio_vfa.formats.output_files import write_export
    from otio_vfa.timeline.linker import UNKNOWN_BASE_DIRECTORY

    protect_inputs([_source_paths.get(timeline)])
    _protect_references(
        timeline,
        Settings.from_mapping(arguments),
        _base_directories.get(timeline, UNKNOWN_BASE_DIRECTORY),
    )
    write_export(_build_export(timeline, format_name, arguments), path)
