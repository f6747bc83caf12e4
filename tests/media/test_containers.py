"""Container formats that need special handling in PyAV."""

from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest

from otio_vfa import annotate_file
from otio_vfa.core.media_ranges import AudioRange
from otio_vfa.demo import voice
from otio_vfa.media.audio import read_audio
from otio_vfa.media.container import probe_media
from tests.helpers.builders import (
    FIRST_LINE,
    SECOND_LINE,
    annotate_to_metadata,
    decode_rgb_frames,
    get_clip_metadata,
    make_timeline,
    measure_error_ms,
    write_audio_streams,
    write_video,
)

MAX_MEAN_ERROR_MS = 60


def rewrite_container(source_path, target_path, tags=(), **options):
    """Remux the audio and video streams of `source_path`, and return `target_path`."""
    with (
        av.open(str(source_path)) as source,
        av.open(str(target_path), "w", options=options) as target,
    ):
        target.metadata.update(tags)
        target_streams = {
            stream.index: target.add_stream_from_template(stream)
            for stream in source.streams
            if stream.type != "data"
        }
        for packet in source.demux():
            if packet.size and packet.stream.index in target_streams:
                packet.stream = target_streams[packet.stream.index]
                target.mux(packet)
    return target_path


def test_last_channel_of_an_eight_channel_wav_is_aligned(shot, tmp_path):
    channels = np.zeros((8, len(shot.speech.samples)))
    channels[7] = shot.speech.samples
    take = replace(shot, path=write_audio_streams(tmp_path / "a.wav", ("7.1", channels)))
    (result,) = annotate_to_metadata(
        make_timeline(A1=[take.clip(transcript=FIRST_LINE)]), channel=8
    )
    assert measure_error_ms(result, shot.words) < MAX_MEAN_ERROR_MS


def test_clip_from_the_middle_of_an_mpeg_program_stream_is_aligned(long_shot, tmp_path):
    with av.open(str(path := tmp_path / "a.mpg"), "w") as media:
        stream = media.add_stream("mp2", 48_000, layout="mono")
        samples = long_shot.speech.samples.astype(np.float32)[None]
        frame = av.AudioFrame.from_ndarray(samples, "flt", "mono")
        frame.sample_rate, frame.pts = voice.SAMPLE_RATE, 0
        media.mux([*stream.encode(frame), *stream.encode()])
    start_frame = int(25 * long_shot.words[10].start) - 4
    clip = replace(long_shot, path=path).clip(start=start_frame, transcript=SECOND_LINE)
    assert (
        measure_error_ms(annotate_to_metadata(make_timeline(A1=[clip]))[0], long_shot.words[10:])
        < MAX_MEAN_ERROR_MS
    )


def test_any_range_of_an_mpeg_program_stream_is_decoded(tmp_path):
    indices = np.arange(7 * 22_050)
    samples = (
        0.1 * np.random.default_rng(3).standard_normal(len(indices)) * (np.sin(indices / 2000) > 0)
    )
    with av.open(str(path := tmp_path / "a.mpg"), "w") as media:
        stream = media.add_stream("mp2", 48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], "flt", "mono")
        frame.sample_rate, frame.pts = 22_050, 0
        media.mux([*stream.encode(frame), *stream.encode()])
    origin = probe_media(path).origin
    for start_frame in range(25, 150):
        assert read_audio(AudioRange(path, origin, Fraction(start_frame, 25), Fraction(1, 2))).any()


def test_clip_from_the_first_second_of_an_avi_is_aligned(shot, tmp_path):
    take = replace(shot, path=write_video(tmp_path / "a.avi", decode_rgb_frames(shot.path)))
    for start_frame in (1, 6):
        (result,) = annotate_to_metadata(
            make_timeline(V1=[take.clip(start=start_frame, transcript=FIRST_LINE)])
        )
        assert result["status"] == "ok", result["reason"]


@pytest.mark.parametrize("live", ["0", "1"])  # a live stream has no duration in its header
def test_matroska_with_timecode_and_a_latin_1_tag_is_aligned(shot, tmp_path, live):
    tags = {"timecode": "10:00:00:00", "title": "CafX"}
    path = rewrite_container(shot.path, tmp_path / "a.mkv", tags, live=live)
    path.write_bytes(path.read_bytes().replace(b"CafX", b"Caf\xe9"))
    path.with_suffix(".txt").write_text(FIRST_LINE)
    annotated = annotate_file(path)
    assert annotated.clips[0].timecode == "10:00:00:00"
    assert (
        measure_error_ms(get_clip_metadata(annotated.timeline)[0], shot.words) < MAX_MEAN_ERROR_MS
    )
