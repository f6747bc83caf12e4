"""Montreal Forced Aligner, run as one subprocess per batch of utterances."""

import json
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from otio_vfa.core.errors import ModelError
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.core.timings import TimedPhone, TimedWord
from otio_vfa.engines.supervisor import run_supervised
from otio_vfa.engines.utterance import Utterance
from otio_vfa.language.normalization import normalize_word
from otio_vfa.language.phones import convert_to_ipa
from otio_vfa.language.segmentation import Word
from otio_vfa.media.encoding import encode_media

EXECUTABLE_VARIABLE = "OTIO_VFA_MFA"
INSTALL_INSTRUCTIONS = (
    "Run `conda create -n mfa -c conda-forge montreal-forced-aligner=3`, "
    f"then activate it or set {EXECUTABLE_VARIABLE} to its `mfa`."
)
_ALIGN_OPTIONS = ("--output_format", "json", "--quiet", "--single_speaker", "--no_use_postgres")

_process_lock = threading.Lock()  # every process extracts the model into the same directory


@dataclass(frozen=True)
class MfaAligner:
    """An `ExternalAligner`. Calling it raises `ModelError` if the MFA process fails.

    Attributes:
        executable: Path of the `mfa` command.
        model: Path of an acoustic model, or the name of one that MFA has downloaded.
        dictionary: Path or name of a pronunciation dictionary.
    """

    executable: Path
    model: str
    dictionary: str

    @classmethod
    def from_environment(cls, model: str | None, dictionary: str | None) -> Self:
        """Return an aligner for `model` and `dictionary` that uses the installed `mfa` command.

        Raises:
            ModelError: MFA is not installed, or an argument is empty. The message has the remedy.
        """
        if not (executable := shutil.which(os.environ.get(EXECUTABLE_VARIABLE) or "mfa")):
            raise ModelError(f"Montreal Forced Aligner is not installed. {INSTALL_INSTRUCTIONS}")
        if not (model and dictionary):
            raise ModelError(
                "MFA needs a model and a dictionary. Run `mfa model download acoustic english_mfa` "
                "and `mfa model download dictionary english_mfa`, then name them with --mfa-model "
                "and --mfa-dictionary."
            )
        return cls(Path(executable), model, dictionary)

    def __call__(self, utterances: Iterable[Utterance]) -> list[list[TimedWord] | None]:
        with tempfile.TemporaryDirectory(prefix="otio-vfa-mfa-") as directory:
            corpus_directory = Path(directory, "corpus")
            output_directory = Path(directory, "aligned")
            corpus_directory.mkdir()
            transcripts = []
            for index, utterance in enumerate(utterances):
                transcripts.append(utterance.words)
                wav_path = corpus_directory / f"{index}.wav"
                encode_media(wav_path, "wav", audio=(utterance.samples, SAMPLE_RATE))
                text = " ".join(word.text.replace("’", "'") for word in utterance.words)
                (corpus_directory / f"{index}.lab").write_text(text, encoding="utf-8")
            if transcripts:
                temporary_option = ("--temporary_directory", str(Path(directory, "temporary")))
                paths = str(corpus_directory), self.dictionary, self.model, str(output_directory)
                arguments = self._get_subcommand(), *_ALIGN_OPTIONS, *temporary_option, "--", *paths
                with _process_lock:
                    self._run_command(directory, *arguments)
            return [
                _read_alignment(output_directory / f"{index}.json", words)
                for index, words in enumerate(transcripts)
            ]

    @property
    def _environment_directory(self) -> Path:
        return self.executable.resolve().parent.parent

    def _get_subcommand(self) -> str:
        """MFA 4 renames version 3's `align`. Conda's record has the version, without a slow start."""
        records = self._environment_directory.glob(
            "conda-meta/montreal-forced-aligner-[4-9].*.json"
        )
        return "align_legacy" if any(records) else "align"

    def _run_command(self, temporary_directory: str, *arguments: str) -> None:
        # MFA runs other executables of its environment; this makes activating it optional.
        # On Windows, conda puts those in Library\bin, and `mfa` in Scripts.
        directories = self.executable.parent, self._environment_directory / "Library" / "bin"
        search_path = os.pathsep.join([*map(str, directories), os.environ.get("PATH", "")])
        command = [str(self.executable), *arguments]
        process = run_supervised(command, os.environ | {"PATH": search_path}, temporary_directory)
        if process.returncode and "NoAlignmentsError" not in process.stderr + process.stdout:
            output = re.sub("[\u2500-\u257f]", " ", process.stderr or process.stdout)  # box drawing
            output = " ".join(output.split())
            raise ModelError(
                f"MFA failed. Check its model and dictionary. It ended with: {output[-400:]}"
            )


def _read_alignment(path: Path, words: Sequence[Word]) -> list[TimedWord] | None:
    """Return `words` with their times from MFA's output `path`, or None if any is unaligned.

    MFA splits clitics and compounds, so its words are matched to `words` by their letters.
    """
    if not path.is_file():
        return None
    tiers = json.loads(path.read_bytes())["tiers"]
    entries = iter(entry for entry in tiers["words"]["entries"] if entry[2] not in ("", "<eps>"))
    timed_words = []
    for word in words:
        unmatched_text, spans = normalize_word(word.text), []
        while unmatched_text and (entry := next(entries, None)):
            spans.append(entry)
            unmatched_text = unmatched_text.removeprefix(normalize_word(entry[2]))
        phones = tuple(
            TimedPhone(convert_to_ipa(label), start, end)
            for start, end, label in tiers["phones"]["entries"]
            if spans
            and spans[0][0] <= (start + end) / 2 < spans[-1][1]
            and label not in ("", "sil")
        )
        # An out-of-vocabulary word ("spn") matches any audio, and shifts the adjacent words.
        if unmatched_text or not phones or any(phone.ipa == "spn" for phone in phones):
            return None
        timed_words.append(TimedWord(word.text, phones))
    return timed_words
