"""A real Dask scheduler and two worker processes, on loopback, over TLS."""

import json
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path, PureWindowsPath

import pytest

from otio_vfa import OtioVfaError, Settings, annotate
from otio_vfa.core.media_ranges import AudioRange
from otio_vfa.features.cluster import DaskWorkers
from otio_vfa.features.models import Models
from tests.helpers.builders import (
    FIRST_LINE,
    annotate_to_metadata,
    get_clip_metadata,
    invoke_cli,
    make_timeline,
    save_otio,
)

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    security = distributed.Security.temporary()
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    scheduler_file = tmp_path / "scheduler.json"
    cert.write_text(security.tls_ca_file)
    key.write_text(security.tls_client_key)
    common_options = ["--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key]
    common_options += [
        "--protocol",
        "tls",
        "--host",
        "127.0.0.1",
        "--scheduler-file",
        scheduler_file,
    ]
    common_options += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    def start_process(*arguments):
        return subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *common_options],
            stderr=subprocess.DEVNULL,
            cwd=tmp_path,
        )

    processes = [start_process("scheduler", "--port", "0")]
    processes += [start_process("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        with distributed.Client(
            scheduler_file=scheduler_file, security=security, set_as_default=False
        ) as client:
            client.wait_for_workers(2, timeout=120)
            address = json.loads(scheduler_file.read_text())["address"]
            yield (
                {"scheduler": address, "tls_ca": cert, "tls_cert": cert, "tls_key": key},
                processes,
                client,
            )
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_the_output_equals_a_local_run_although_a_worker_is_killed(cluster, shot, tmp_path):
    settings, (_, killed_worker, _), client = cluster
    file_names = [f"{index}.mov" for index in range(6)]  # each file is a separate job
    for name in ("client", "worker"):
        (tmp_path / name).mkdir()
        for file_name in file_names:
            (tmp_path / name / file_name).write_bytes(shot.path.read_bytes())
    takes = [replace(shot, path=tmp_path / "client" / file_name) for file_name in file_names]
    root = make_timeline(
        V1=[take.clip() for take in takes],
        A1=[take.clip(transcript=FIRST_LINE) for take in takes],
    )
    expected = annotate_to_metadata(root, cache=False)

    def stop_worker_halfway(stage, completed, total):
        if completed > total / 2 and all(client.processing().values()):
            killed_worker.kill()

    mapped_settings = Settings(
        cache=False, worker_path_map=(f"{tmp_path / 'client'}={tmp_path / 'worker'}",), **settings
    )
    assert (
        get_clip_metadata(annotate(root, mapped_settings, progress=stop_worker_halfway).timeline)
        == expected
    )
    assert killed_worker.poll() is not None

    windows_settings = Settings(worker_path_map=(f"D:\\Post={tmp_path}",), **settings)
    source = AudioRange(PureWindowsPath(r"d:\post\worker\0.mov"), *map(Fraction, (0, 0, 1)))
    with closing(DaskWorkers(windows_settings, Models.from_settings(windows_settings))) as workers:
        assert len(workers.extract_features(source).log_likelihood_ratios) == 100
        with pytest.raises(OtioVfaError, match=r"E:/a\.mov does not exist"):
            workers.extract_features(replace(source, path=PureWindowsPath(r"E:\a.mov")))

    (tmp_path / "worker" / file_names[-1]).unlink()
    assert (
        str(Path("worker", file_names[-1]))
        in annotate(root, mapped_settings).clips[-1].result.reason
    )
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    assert (
        "GPU=1"
        in invoke_cli(
            "annotate", save_otio(root, tmp_path / "a.otio"), *options, "--device", "cuda"
        ).output
    )


@pytest.mark.parametrize("expected_message", ["was lost", "lost all its workers"])
def test_losing_the_cluster_raises_and_does_not_hang(cluster, shot, monkeypatch, expected_message):
    settings, (scheduler, *workers), _ = cluster
    monkeypatch.setattr("otio_vfa.features.cluster.WORKER_TIMEOUT_SECONDS", 3)

    def stop_processes(*_):
        for process in [scheduler] if expected_message == "was lost" else workers:
            process.kill()

    root = make_timeline(
        V1=[shot.clip(start=start_frame, transcript=FIRST_LINE) for start_frame in range(12)]
    )
    with pytest.raises(OtioVfaError, match=expected_message):
        annotate(root, Settings(cache=False, **settings), progress=stop_processes)
