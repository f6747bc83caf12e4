"""The list of benchmark parts, and running one with its output stored."""

import hashlib
import inspect
import io
import pkgutil
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout, suppress
from functools import cache
from pathlib import Path

import psutil

import otio_vfa
from benchmarks.common import CORPUS_DIRECTORY, WORK_DIRECTORY
from otio_vfa.core.atomic import write_atomically
from otio_vfa.core.settings import MODEL_DIRECTORY

# A name is "module.part", and its value is a function of that module that prints the rows.
# The function's parameters are named after the options of the command that it uses.
CORPUS_PARTS = {
    "faults.originals": "measure_originals",
    "faults.dubs": "measure_dubs",
    "sync.drama": "measure_drama",
    "sync.broadcast_dubs": "measure_broadcast_dubs",
    "sync.moved_lines": "measure_moved_lines",
    "sync.in_sync": "measure_false_alarms",
    "sync.voice_overs": "measure_voice_overs",
    "sync.two_faces": "measure_speaker_selection",
    "language.sentences": "measure_sentences",
    "language.broadcast": "measure_broadcast_dubs",
    "phovis.distance": "measure_distances",
    "lips.words": "measure_word_error",
    "lips.confidence": "measure_confidence_calibration",
    "lips.wrong_transcripts": "measure_mismatch_detection",
    "lips.other_languages": "evaluate_other_languages",
    "faces.speakers": "measure_speaker_coverage",
    "faces.degraded": "measure_degradations",
    "sound.words": "compare_aligners",
    "sound.languages": "evaluate_languages",
    "sound.differing": "measure_substitution_detection",
    "sound.babble": "evaluate_babble",
    "omissions.audio": "measure_audio_omissions",
    "omissions.lips": "measure_lip_omissions",
    "edits.cuts": "measure_word_loss",
    "edits.recut": "evaluate_recut",
    "multilingual.dub": "measure_dub",
    "multilingual.vocabulary": "measure_vocabulary",
    "conversations.video": "measure_video_conversations",
    "conversations.studio": "measure_studio_conversations",
    "matching.lips": "measure_silent_shots",
    "matching.similar": "measure_similar_sentences",
    "matching.waveform": "measure_camera_audio",
    "speaker_cut.listening": "measure_listening",
    "speaker_cut.overlaps": "measure_overlaps",
    "fitting.lips": "measure_fit_to_lips",
    "fitting.guide": "measure_fit_to_guide",
    "fitting.other_speakers": "measure_fit_to_other_speakers",
    "fitting.intelligibility": "measure_intelligibility",
    "review.own_line": "measure_true_line_ranking",
    "signatures.versions": "compare_versions",
    "paper_edit.edits": "measure_edits",
    "paper_edit.search": "measure_search",
    "paper_edit.speed": "measure_speed",
    "speed.words": "measure_word_jobs",
    "speed.check": "measure_check",
    "speed.clip": "measure_clip",
}
# These run only if they are named in full, because they need other data, a browser or hours.
EXTRA_PARTS = {
    "speed.programme": "measure_programme",
    "review_page.browsers": "measure_browsers",
    "sound.mixes": "evaluate_mixes",
    "multilingual.scripted": "measure_scripted",
    "multilingual.unscripted": "measure_unscripted",
    "multilingual.mixed": "measure_mixed",
    "multilingual.models": "measure_models",
    "transcription.vlogs": "compare_engines",
    "fcpxml.timecodes": "measure_timecodes",
    "lips.learning_curve": "measure_learning_curve",
    "ablation.rows": "measure_ablation",
    "match_score.weights": "fit_match_weights",
    "speech_rates.ratios": "fit_duration_ratios",
    "voices.weights": "fit_voice_weights",
}
PARTS = CORPUS_PARTS | EXTRA_PARTS


def select_parts(names: Iterable[str]) -> list[str]:
    """Return the parts of `names`, which are parts or modules. Raises `ValueError` for others."""
    parts = []
    for name in names:
        module_parts = [part for part in CORPUS_PARTS if part.startswith(f"{name}.")]
        if name not in PARTS and not module_parts:
            raise ValueError(f"There is no part '{name}'. There are: {', '.join(PARTS)}.")
        parts += module_parts or [name]
    return list(dict.fromkeys(parts or CORPUS_PARTS))


def load_part(name: str) -> Callable[..., None]:
    return pkgutil.resolve_name(f"benchmarks.{name.partition('.')[0]}:{PARTS[name]}")


def run_part(name: str, options: Mapping[str, object], is_forced: bool = False) -> None:
    """Print the rows of the part `name`, which receives those of `options` that it declares.

    Unless `is_forced`, stored rows are printed if the code, models and options are unchanged.
    """
    function = load_part(name)
    parameters = inspect.signature(function).parameters
    arguments = {key: value for key, value in options.items() if key in parameters}
    path = WORK_DIRECTORY / "results" / f"{name}-{_compute_result_key(arguments)}.txt"
    if path.exists() and not is_forced:
        print(f"## {name} (stored)\n{path.read_text('utf-8')}", flush=True)
        return
    print(f"## {name}", flush=True)
    initial_cpu_seconds = _get_cpu_seconds()
    with redirect_stdout(rows := _EchoingBuffer()):
        function(**arguments)
        print(f"({_get_cpu_seconds() - initial_cpu_seconds:.0f} CPU seconds)")
    print(flush=True)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(rows.getvalue(), "utf-8")


class _EchoingBuffer(io.StringIO):
    def __init__(self) -> None:
        super().__init__()
        self._stream = sys.stdout

    def write(self, text: str) -> int:
        print(text, end="", file=self._stream, flush=True)
        return super().write(text)


def _compute_result_key(arguments: Mapping[str, object]) -> str:
    """An argument that names a file counts with that file's modification time."""
    values = [
        item
        for value in arguments.values()
        for item in (value if isinstance(value, tuple) else [value])
    ]
    times = [value.stat().st_mtime for value in values if isinstance(value, Path)]
    key = repr((_compute_source_digest(), CORPUS_DIRECTORY, sorted(arguments.items()), times))
    return hashlib.sha256(key.encode()).hexdigest()[:12]


@cache
def _compute_source_digest() -> str:
    digest = hashlib.sha256()
    for directory in (Path(otio_vfa.__file__).parent, MODEL_DIRECTORY, Path(__file__).parent):
        for path in sorted(directory.rglob("*")):
            if path.is_file() and path.suffix not in (".pyc", ".md"):
                digest.update(path.read_bytes())
    return digest.hexdigest()


def _get_cpu_seconds() -> float:
    """Return the CPU time of this process and its descendants, whether they have exited or not."""
    cpu_seconds = 0.0
    for process in (root := psutil.Process(), *root.children(recursive=True)):
        with suppress(psutil.Error):
            cpu_seconds += sum(process.cpu_times()[:4])
    return cpu_seconds
