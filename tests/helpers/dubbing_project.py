"""A dubbing job for the command: blank media files, with synthetic features that have hashes."""

import csv
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from otio_vfa.core.media_ranges import AudioRange
from otio_vfa.core.timings import join_words
from otio_vfa.features.spectrum import HASH_BYTES
from otio_vfa.timeline.cues import build_cues
from otio_vfa.workflows.stored_results import load_timeline_results
from tests.helpers import synthetic_features
from tests.helpers.blank_media import write_blank_media, write_blank_wav
from tests.helpers.builders import invoke_cli
from tests.helpers.fake_project import FakeProject
from tests.helpers.synthetic_dubs import FRENCH, LINES
from tests.helpers.synthetic_features import make_timed_words

DURATION_SECONDS = 36
OTHER_TEXT = "Voilà une phrase que personne ne voulait écrire."


def make_dub_line(index, text=None, delay_seconds=0.0):
    """Return French words that last as long as the original's line `index`."""
    words, line = make_timed_words(text or FRENCH[index], 0, "fr"), LINES[index]
    scale = (line[-1].end - line[0].start) / words[-1].end
    return [word.shift_times(line[0].start + delay_seconds, scale) for word in words]


def make_dub_lines(**changes):
    """Return the words of each line. `line2=words` replaces that line."""
    return [changes.get(f"line{index}", make_dub_line(index)) for index in range(len(LINES))]


def shift_lines(lines, seconds):
    return [[word.shift_times(seconds) for word in line] for line in lines]


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def read_entries(path, track_name):
    """Return the entry of `track_name` in each cue of the annotated file `path`, or None."""
    return [cue.entries.get(track_name) for cue in build_cues(load_timeline_results(path)[0])]


class DubbingProject(FakeProject):
    """Replaces the extractor of `annotate`. The working directory has film.mov and fr.txt."""

    def __init__(self, directory, monkeypatch):
        super().__init__(directory, monkeypatch)
        monkeypatch.chdir(directory)
        monkeypatch.setattr("otio_vfa.workflows.annotate.FeatureExtractor", lambda *_, **__: self)
        monkeypatch.setattr(synthetic_features, "FILE_DURATION_SECONDS", DURATION_SECONDS + 4)
        self._hashes = {}
        self.write_film("film.mov", LINES)
        Path("fr.txt").write_text("\n".join(FRENCH), "utf-8")

    def write_film(self, name, lines):
        write_blank_media(Path(name), 25 * DURATION_SECONDS, [1])
        Path(name).with_suffix(".txt").write_text("\n".join(map(join_words, lines)), "utf-8")
        self._add_recording(name, lines, ())

    def write_dub(self, name, lines, retakes=(), start_seconds=0, seconds=DURATION_SECONDS):
        """The lines at the indices `retakes` are other performances than those of other files."""
        write_blank_wav(Path(name), seconds, 1, start_seconds)
        self._add_recording(name, shift_lines(lines, -start_seconds), retakes)

    def annotate(self, output, *dubs, film="film.mov", script="fr.txt", options=(), exit_code=0):
        """The original's script is the .txt file beside `film`."""
        original_script = f"A1={Path(film).with_suffix('.txt')}"
        arguments = [
            film,
            "--no-cache",
            "-o",
            output,
            "--original",
            "A1=en",
            "--transcript",
            original_script,
        ]
        arguments += [argument for dub in dubs for argument in ("--dub", f"{dub}=fr")]
        arguments += ["--transcript", script] if script else []
        result = invoke_cli("annotate", *arguments, *options)
        assert result.exit_code == exit_code, result.output
        return result

    def close(self):
        """There are no workers to stop."""

    def _add_recording(self, name, lines, retakes):
        self.add_take(name, [word for line in lines for word in line])
        self._hashes[name] = hashes = np.zeros((100 * DURATION_SECONDS, HASH_BYTES), np.uint8)
        for index, line in enumerate(lines):
            if line:
                seed = zlib.crc32(f"{line[0].text} {name * (index in retakes)}".encode())
                frames = hashes[round(100 * line[0].start) : round(100 * line[-1].end)]
                frames[:] = np.random.default_rng(seed).integers(0, 256, frames.shape)

    def _make_features(self, source):
        features = super()._make_features(source)
        if not isinstance(source, AudioRange):
            return features
        hashes = self._hashes[source.path.name][int(100 * source.start) :]
        return replace(features, spectral_hashes=hashes[: len(features.levels_db)])
