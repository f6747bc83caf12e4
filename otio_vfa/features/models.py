"""Picklable descriptions of a run's networks. Each process loads them once, on first use."""

import hashlib
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from otio_vfa.alignment.calibration import AcousticCalibration, Calibration, LipCalibration
from otio_vfa.core.errors import ModelError
from otio_vfa.core.settings import MODEL_DIRECTORY, FaceEngineName, Settings
from otio_vfa.networks.header import ModelHeader, read_header

if TYPE_CHECKING:
    from otio_vfa.faces.landmarks import FaceEngine
    from otio_vfa.networks.acoustic.model import AcousticModel
    from otio_vfa.networks.vfa.reader import LipReader

_load_lock = threading.Lock()


@dataclass(frozen=True)
class ModelFile:
    path: Path
    digest: str

    @classmethod
    def from_path(cls, path: Path) -> "ModelFile":
        return cls(path.absolute(), hashlib.sha256(path.read_bytes()).hexdigest())

    def find_local_path(self) -> Path:
        """Return a local file with this digest: the bundled models' directory differs by machine."""
        for path in (self.path, MODEL_DIRECTORY / self.path.name):
            if path.is_file() and ModelFile.from_path(path).digest == self.digest:
                return path
        raise ModelError(
            f"A worker has no model file identical to {self.path}. "
            "Install the same otio-vfa on every machine, and keep your own models on shared storage."
        )


@dataclass(frozen=True, eq=False)
class Models:
    lip_file: ModelFile
    acoustic_file: ModelFile
    lip_header: ModelHeader[LipCalibration]
    acoustic_header: ModelHeader[AcousticCalibration]
    device: str
    face_engine: FaceEngineName
    face_weights_directory: Path | None = None  # if None, the worker's machine locates them

    @classmethod
    def from_settings(cls, settings: Settings) -> "Models":
        headers = (
            read_header(settings.model, LipCalibration),
            read_header(settings.sound_model, AcousticCalibration),
        )
        files = ModelFile.from_path(settings.model), ModelFile.from_path(settings.sound_model)
        return cls(*files, *headers, settings.local_device, settings.faces)

    @property
    def calibration(self) -> Calibration:
        return Calibration(self.lip_header.calibration, self.acoustic_header.calibration)

    @property
    def lip_reader(self) -> "LipReader":
        with _load_lock:
            return _load_lip_reader(self.lip_file, self.device)

    @property
    def acoustic_model(self) -> "AcousticModel":
        with _load_lock:
            return _load_acoustic_model(self.acoustic_file, self.device)

    @property
    def landmark_engine(self) -> "FaceEngine":
        with _load_lock:
            if self.face_engine == "face-alignment":
                return _load_fan_engine(self.device)
            return _load_mediapipe_engine(self.face_weights_directory, threading.get_ident())


@lru_cache(maxsize=2)
def _load_lip_reader(model_file: ModelFile, device: str) -> "LipReader":
    from otio_vfa.networks.vfa.reader import LipReader

    return LipReader.load(model_file.find_local_path(), device)


@lru_cache(maxsize=2)
def _load_acoustic_model(model_file: ModelFile, device: str) -> "AcousticModel":
    from otio_vfa.networks.acoustic.model import AcousticModel

    return AcousticModel.load(model_file.find_local_path(), device)


@lru_cache(maxsize=1)
def _load_fan_engine(device: str) -> "FaceEngine":
    from otio_vfa.faces.fan import FanEngine
    from otio_vfa.networks.device import resolve_device

    return FanEngine(resolve_device(device))


@lru_cache(maxsize=64)
def _load_mediapipe_engine(directory: Path | None, thread_id: int) -> "FaceEngine":
    from otio_vfa.faces.litert_networks import LiteRtNetworks
    from otio_vfa.faces.mediapipe import MediaPipeEngine

    return MediaPipeEngine(LiteRtNetworks(directory))
