"""The benchmarks' runner, and the random faults that the headline figures are scored against."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks import parts
from benchmarks.__main__ import main
from benchmarks.injection import Injection, generate_timing_faults, list_passages
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.core.sync_results import Finding, SyncLine, TrackSync

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", parts.PARTS)
def test_each_part_imports_and_takes_only_options_of_the_command(name):
    parameters = inspect.signature(parts.load_part(name)).parameters
    assert set(parameters) <= {option.name for option in main.params}


def test_the_figures_name_every_part():
    names = re.findall(r"`([a-z_]+\.[a-z_]+)", (ROOT / "docs" / "figures.md").read_text("utf-8"))
    assert set(parts.PARTS) <= set(names)


def test_a_part_runs_again_only_if_it_failed_or_its_options_changed(tmp_path, monkeypatch):
    calls = []

    def measure_fake(seeds):
        calls.append(seeds)
        if len(calls) == 1:
            raise RuntimeError("The first call fails.")
        print("row", *seeds)

    def invoke(*options):
        return CliRunner().invoke(main, ["faults", *options])

    monkeypatch.setattr(parts, "WORK_DIRECTORY", tmp_path)
    monkeypatch.setattr(parts, "load_part", lambda _: measure_fake)
    first_result = invoke()
    assert first_result.exit_code == 1
    assert "These parts failed: faults.originals." in first_result.output
    assert invoke("--minutes", "3").output.count("row 0") == 2
    assert len(calls) == 3
    assert invoke("--seed", "7").output.count("row 7") == 2
    assert invoke("--again").exit_code == 0
    assert len(calls) == 7


@pytest.mark.parametrize("seed", range(5))
def test_injected_timing_faults_move_the_audio_as_they_declare(seed):
    times = np.arange(30 * SAMPLE_RATE) / SAMPLE_RATE  # each sample holds its own time
    rng = np.random.default_rng(seed)
    for injection in generate_timing_faults(times, Interval(0, 30), 0.3, rng):
        delays = times - injection.waveform
        is_audible = injection.waveform > 0
        moved_times = times[is_audible & (np.abs(delays) > 0.29)]
        assert len(moved_times) > len(times) / 4
        if injection.fault_kind == "offset":
            assert np.allclose(delays[is_audible], injection.delay_seconds, atol=1e-3)
        if injection.fault_kind == "step":
            assert injection.interval.start < moved_times[0] < injection.interval.end


@pytest.mark.parametrize(
    ("injection_fields", "faults", "offset_ms", "is_expected"),
    [
        ((None,), [], 0, True),
        ((None,), [("offset", 0, 9)], 0, False),
        (("offset", Interval(0, 9), 0.5), [("offset", 0, 9)], 620, True),
        (("offset", Interval(0, 9), 0.5), [("offset", 0, 9)], 420, False),
        (("offset", Interval(0, 9), 0.5), [("offset", 0, 9)], None, False),
        (("step", Interval(4, 6)), [("step", 5, 9)], 0, True),
        (("step", Interval(4, 6)), [("step", 1, 9)], 0, False),
        (("dropout", Interval(4, 6)), [("dropout", 1, 5)], 0, True),
        (("dropout", Interval(4, 6)), [("other_picture", 4, 6), ("dropout", 7, 9)], 0, False),
    ],
)
def test_a_diagnosis_needs_the_kind_position_and_amount(
    injection_fields, faults, offset_ms, is_expected
):
    findings = tuple(Finding(*fault, "") for fault in faults)
    verdict = "fail" if faults else "pass"
    result = TrackSync("A1", None, (), verdict=verdict, faults=findings, sound_late_ms=offset_ms)
    injection = Injection("", "", np.zeros(0), *injection_fields)
    assert (
        injection.is_diagnosed(result, TrackSync("A1", None, (), sound_late_ms=40)) is is_expected
    )


def test_a_passage_has_no_unjudged_line():
    scores = [90, None, 90, 90, 90]
    lines = [SyncLine("", 4 * index, 4 * index + 3, score) for index, score in enumerate(scores)]
    assert np.allclose(list_passages(lines), [(7.8, 15.2), (11.8, 19.2)])
