"""Feature extraction on a Dask cluster."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from otio_vfa.core.errors import InputError, ModelError
from otio_vfa.core.media_ranges import MediaRange, VideoRange
from otio_vfa.core.settings import Settings
from otio_vfa.features.models import Models
from otio_vfa.features.records import Features
from otio_vfa.features.workers import extract_range, make_crash_error

WORKER_TIMEOUT_SECONDS = 120.0  # how long a cluster may have no workers, while they restart
_GPU_RESOURCES = {"GPU": 1}


class DaskWorkers:
    """Workers on a cluster, whose scheduler reassigns the tasks of a lost worker.

    The constructor raises `InputError` if the scheduler is unreachable or has no suitable worker.
    """

    def __init__(self, settings: Settings, models: Models) -> None:
        try:
            import distributed
        except ImportError as error:
            raise ModelError("--scheduler needs Dask: pip install distributed") from error
        tls_paths = (settings.tls_ca, settings.tls_cert, settings.tls_key)
        if any(tls_paths) and not all(tls_paths):
            raise InputError("TLS needs all of --tls-ca, --tls-cert and --tls-key.")
        names = ("tls_ca_file", "tls_client_cert", "tls_client_key")
        files = dict(zip(names, map(str, tls_paths), strict=True))
        try:
            security = (
                distributed.Security(**files, require_encryption=True) if any(tls_paths) else None
            )
            self._client = distributed.Client(
                settings.scheduler, security=security, timeout=15, set_as_default=False
            )
        except (OSError, RuntimeError, ValueError, TypeError) as error:
            raise InputError(
                f"Cannot reach the scheduler at {settings.scheduler}: {error}"
            ) from error
        self._address, self._last_worker_time = settings.scheduler, time.monotonic()
        self._resources = _GPU_RESOURCES if settings.device.startswith("cuda") else None
        if not self._has_workers():
            self.close()
            kind = "worker started with --resources GPU=1" if self._resources else "worker"
            raise InputError(f"The scheduler at {self._address} has no {kind}.")
        self._path_mappings = [entry.partition("=")[::2] for entry in settings.worker_path_map]
        self._models = replace(models, device=settings.device)
        self.concurrency = settings.workers or 2 * sum(self._client.nthreads().values())

    def add_workload(self, sources: Iterable[MediaRange]) -> None:
        """Do nothing, because the cluster's workers are already running."""

    def extract_features(self, source: MediaRange) -> Features:
        from distributed import KilledWorker

        arguments = _map_paths(source, self._models, self._to_worker_path)
        try:
            job = self._client.submit(
                _extract_on_worker, *arguments, pure=False, resources=self._resources
            )
            while (
                time.monotonic() < self._last_worker_time + WORKER_TIMEOUT_SECONDS
                or self._has_workers()
            ):
                with suppress(TimeoutError):
                    return job.result(timeout=WORKER_TIMEOUT_SECONDS / 10)
                if self._has_workers():
                    self._last_worker_time = time.monotonic()
        except KilledWorker as error:
            raise make_crash_error(source) from error
        except (CancelledError, OSError) as error:
            raise self._make_cluster_error("was lost") from error
        except Exception as error:  # Dask raises a bare Exception once its client has closed
            if self._client.status == "running":
                raise
            raise self._make_cluster_error("was lost") from error
        raise self._make_cluster_error("has lost all its workers")

    def close(self) -> None:
        self._client.close()

    def _has_workers(self) -> bool:
        workers = self._client.run_on_scheduler(
            lambda dask_scheduler: [worker.resources for worker in dask_scheduler.workers.values()]
        )
        return any("GPU" in resources or not self._resources for resources in workers)

    def _make_cluster_error(self, description: str) -> InputError:
        return InputError(
            f"The scheduler at {self._address} {description}. Restart the cluster and run this again; "
            "finished work is in the cache."
        )

    def _to_worker_path(self, path: PurePath) -> str:
        """Return a string with forward slashes, because Linux cannot unpickle a `WindowsPath`."""
        for local_prefix, worker_prefix in self._path_mappings:
            if path.is_relative_to(local_prefix):
                return str(PurePosixPath(worker_prefix, path.relative_to(local_prefix).as_posix()))
        return path.as_posix()


def _extract_on_worker(source: MediaRange, models: Models) -> Features:
    return extract_range(*_map_paths(source, models, Path))


def _map_paths(
    source: MediaRange, models: Models, convert_path: Callable[[Path], Any]
) -> tuple[MediaRange, Models]:
    lip_file, acoustic_file = (
        replace(model_file, path=convert_path(model_file.path))
        for model_file in (models.lip_file, models.acoustic_file)
    )
    source = replace(source, path=convert_path(source.path))
    if isinstance(source, VideoRange) and source.proxy:
        source = replace(source, proxy=replace(source.proxy, path=convert_path(source.proxy.path)))
    return source, replace(models, lip_file=lip_file, acoustic_file=acoustic_file)
