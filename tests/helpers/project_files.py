"""A small project on disk: a timeline with relative URLs, its media and its script."""

import shutil
from dataclasses import replace
from pathlib import Path

import opentimelineio as otio

from otio_vfa import Settings, annotate_file
from otio_vfa.demo import voice
from otio_vfa.media.encoding import encode_media
from tests.helpers.builders import FIRST_LINE, make_timeline, save_otio


def write_audio(path, samples):
    encode_media(path, "wav", audio=(samples, voice.SAMPLE_RATE))


def build_project(shot, directory):
    """Write cut.otio and cut.annotated.otio, which play all but the last 8 frames of `shot`."""
    directory.mkdir()
    shutil.copy(shot.path, directory / "film.mov")
    write_audio(directory / "boom.wav", shot.speech.samples)
    (directory / "script.txt").write_text(FIRST_LINE)
    video, audio = (
        replace(shot, path=Path(name)).clip(0, shot.frame_count - 8)
        for name in ("film.mov", "boom.wav")
    )
    source = save_otio(make_timeline(V1=[video], A1=[audio]), directory / "cut.otio")
    annotate_file(source, settings=Settings(transcript=[directory / "script.txt"], workers=1))
    return directory


def read_timeline(path):
    return otio.core.deserialize_json_from_file(str(path))


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}
