"""The division of a file's channels into mixes."""

import av
import numpy as np
import pytest

from otio_vfa.media.channel_groups import detect_channel_groups
from otio_vfa.media.container import probe_media
from tests.helpers.builders import write_audio_streams

SAMPLE_COUNT = 20_000
SILENCE = np.zeros(SAMPLE_COUNT)


def make_channels(kind, rng):
    def make_noise():
        return rng.normal(0, 0.05, SAMPLE_COUNT)

    centre = make_noise()
    if kind == "stereo":
        return [centre + 0.4 * make_noise(), centre + 0.4 * make_noise()]
    lfe = rng.choice([0, 0.1]) * np.sin(np.arange(SAMPLE_COUNT) / 60)
    return [make_noise(), make_noise(), centre, lfe, make_noise(), make_noise()]


def detect_groups(path):
    return detect_channel_groups(path, probe_media(path))


@pytest.mark.parametrize("seed", range(12))
def test_any_sequence_of_mixes_is_recovered_from_one_stream_or_from_mono_streams(tmp_path, seed):
    rng = np.random.default_rng(seed)
    mixes = [make_channels(kind, rng) for kind in rng.choice(["stereo", "5.1"], rng.integers(2, 5))]
    channels = [channel for mix in mixes for channel in mix]
    starts = np.cumsum([0, *map(len, mixes)]).tolist()
    indices = [
        tuple(range(start, start + len(mix))) for start, mix in zip(starts, mixes, strict=False)
    ]

    packed = write_audio_streams(tmp_path / "a.wav", (f"{len(channels)} channels", channels))
    assert [(g.channels, g.is_mix) for g in detect_groups(packed)] == [(i, True) for i in indices]

    mono = write_audio_streams(tmp_path / "a.mov", *(("mono", [channel]) for channel in channels))
    expected = [stream for mix in indices for stream in (mix[2:3] if len(mix) == 6 else mix)]
    assert [g.stream for g in detect_groups(mono) if g.centre_stream is None] == expected


def test_spaced_microphones_are_not_a_mix(tmp_path):
    voice = np.random.default_rng(0).normal(0, 0.05, SAMPLE_COUNT)
    microphones = [np.roll(voice, 100 * index) for index in range(3)]
    streams = (("mono", [channel]) for channel in [*microphones, *[SILENCE] * 5])
    groups = detect_groups(write_audio_streams(tmp_path / "a.mov", *streams))
    assert [(group.is_mix, group.centre_stream) for group in groups] == [(False, None)] * 8


def test_the_file_of_a_field_recorder_has_no_groups(tmp_path):
    with av.open(str(tmp_path / "a.wav"), "w", options={"write_bext": "1"}) as media:
        media.metadata["description"] = "sSPEED=025.000-ND\r\nsSCENE=12A\r\nsTAKE=03\r\n"
        stream = media.add_stream("pcm_s16le", 48_000, layout="quad")
        frame = av.AudioFrame.from_ndarray(np.ones((1, 4000), np.int16), "s16", "quad")
        frame.sample_rate = 48_000
        media.mux([*stream.encode(frame), *stream.encode()])
    assert detect_groups(tmp_path / "a.wav") == []
