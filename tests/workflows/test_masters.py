"""Masters with several programmes, dubs with timecode, and ranking, on rendered footage."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from otio_vfa import Settings, annotate, check_files, rank_versions
from otio_vfa.demo.voice import SAMPLE_RATE
from otio_vfa.media.wav import AudioBuffer, write_wav
from tests.helpers.builders import make_timeline, save_otio, write_audio_streams
from tests.helpers.json_results import invoke_for_json

SETTINGS = Settings(workers=1)


def shift_samples(samples, seconds):
    count = round(seconds * SAMPLE_RATE)
    padded = np.pad(samples, abs(count))
    return padded[abs(count) - count :][: len(samples)]


def make_surround(speech):
    return [0 * speech, 0 * speech, speech, *[0 * speech] * 3]


def make_master_timeline(shot, path, *streams):
    audio = replace(shot, path=write_audio_streams(path, *streams))
    return make_timeline(V1=[shot.clip()], A1=[audio.clip()])


@pytest.fixture(scope="module")
def results(shot, footage):
    speech, rng = shot.speech.samples, np.random.default_rng(0)
    late, early = shift_samples(speech, 0.4), shift_samples(speech, -0.4)
    music = 0.1 * np.sin(np.arange(len(speech)) / 9)
    first_half = speech * (np.arange(len(speech)) < len(speech) / 2)
    lavaliers = [shift_samples(first_half, 0.003), shift_samples(speech - first_half, 0.006)]
    masters = {
        "in sync": [("7.1", [*make_surround(speech), speech, speech])],
        "late pair": [("7.1", [*make_surround(speech), late, late])],
        "mono streams": [("mono", [c]) for c in [speech, speech, *make_surround(early)]],
        "music": [("7.1", [*make_surround(speech), music, music])],
        "microphones": [("quad", [speech, *lavaliers, rng.normal(0, 0.001, len(speech))])],
    }
    (directory := footage / "masters").mkdir()
    paths = [
        save_otio(
            make_master_timeline(shot, directory / f"{name}.mov", *streams),
            directory / f"{name}.otio",
        )
        for name, streams in masters.items()
    ]
    return check_files(paths, SETTINGS)


def get_result(results, name):
    return next(checked for path, checked in results.items() if path.stem == name)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("in sync", {"A1": [], "A1 channels 7-8": []}),
        ("late pair", {"A1": [], "A1 channels 7-8": ["offset"]}),
        ("mono streams", {"A1": [], "A1 stream 2": [], "A1 stream 5": ["offset"]}),
        ("music", {"A1": []}),
        ("microphones", {"A1": []}),
    ],
)
def test_each_programme_gets_a_verdict(results, name, expected):
    checked = get_result(results, name)
    assert {t.track: [fault.kind for fault in t.faults] for t in checked.tracks} == expected
    assert all(track.is_original for track in checked.tracks)
    assert checked.verdict == ("fail" if any(expected.values()) else "pass")


def test_omitted_groups_are_listed(results):
    def list_omissions(name):
        notes = get_result(results, name).tracks[0].notes
        return [note.text for note in notes if note.kind == "not_checked"]

    assert list_omissions("music") == [
        "Not checked separately, because no speech is heard: channels 7-8."
    ]
    assert list_omissions("microphones") == list_omissions("in sync") == []


def test_a_late_copy_gives_no_words_and_prevents_a_slip(shot, tmp_path):
    speech = shot.speech.samples
    channels = [*make_surround(shift_samples(speech, 0.32)), speech, speech]
    timeline = make_master_timeline(shot, tmp_path / "a.wav", ("7.1", channels))
    (tmp_path / "a.txt").write_text(shot.text)
    settings = replace(SETTINGS, transcript=(str(tmp_path / "a.txt"),), fix_sync=True)
    annotated = annotate(timeline, settings)
    (stored,) = annotated.timelines
    assert " ".join(word.text for line in stored.lines for word in line.words) == shot.text
    assert [track.verdict for track in stored.clips[0].result.sync] == ["fail", "pass"]
    assert len({line.cue_ids for *_, line in stored.sync_lines}) == 1
    assert ["different amounts" in slip.refusal for slip in annotated.slips] == [True]


def test_a_dub_is_placed_by_its_time_reference(shot, tmp_path):
    samples = np.pad(shot.speech.samples, (2 * SAMPLE_RATE, 0))[:, None]
    write_wav(
        tmp_path / "a.wav", AudioBuffer(samples, SAMPLE_RATE, "mono", "pcm_s16le"), Fraction(3598)
    )
    settings = replace(SETTINGS, dub=(str(tmp_path / "a.wav"),), start="01:00:00:00")
    dub = check_files(shot.path, settings)[shot.path].tracks[1]
    assert "2.00 s of pre-roll" in dub.notes[-1].text
    assert (dub.lines[0].start, dub.lines[-1].end) == pytest.approx(
        (shot.words[0].start, shot.words[-1].end), abs=0.2
    )


def test_versions_are_ranked_best_first(results):
    versions = {path: results[path] for path in results if path.stem in ("late pair", "music")}
    ranking = rank_versions(versions)
    assert [(v.source.stem, v.rank) for v in ranking.versions] == [("music", 1), ("late pair", 2)]
    assert ranking.warning is None


def test_ranking_omits_an_input_without_a_score_and_names_another_shot(shot, tmp_path):
    half = save_otio(
        make_timeline(V1=[shot.clip(0, 60)], A1=[shot.clip(0, 60)]), tmp_path / "a.otio"
    )
    silent = save_otio(make_timeline(V1=[shot.clip()]), tmp_path / "b.otio")
    result, entries = invoke_for_json("check", silent, half, shot.path, "--rank")
    assert [entry["rank"] for entry in entries] == [1, 2, None]
    assert entries[0]["rank_warning"] in result.stderr
