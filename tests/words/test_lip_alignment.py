"""Word alignment from video alone, across video formats and trims."""

from dataclasses import replace
from fractions import Fraction

import av
import cv2
import numpy as np
import opentimelineio as otio
import pytest

from tests.helpers.builders import (
    FIRST_LINE,
    SECOND_LINE,
    Shot,
    annotate_to_metadata,
    decode_rgb_frames,
    invoke_cli,
    make_time_range,
    make_timeline,
    measure_error_ms,
    save_otio,
    write_video,
)

MAX_ERROR_MS = 90


def align_from_lips(shot, path=None, **options):
    clip = replace(shot, path=path or shot.path).clip(**{"transcript": shot.text, **options})
    return annotate_to_metadata(make_timeline(V1=[clip]), evidence="lips")[0]


def test_words_and_phones_follow_the_contract(shot):
    result = align_from_lips(shot)
    assert (result["format"], result["status"]) == (2, "ok")
    assert measure_error_ms(result, shot.words) < MAX_ERROR_MS
    first_word = result["words"][0]
    assert first_word["evidence"] == "lips"
    assert 0 <= first_word["confidence"] <= 1
    assert [phone["ipa"] for phone in first_word["phones"]] == ["m", "eɪ", "b", "iː"]
    assert (first_word["phones"][0]["start"], first_word["phones"][-1]["end"]) == (
        first_word["start"],
        first_word["end"],
    )


@pytest.mark.parametrize("rate", ["24000/1001", "30000/1001", "50", "60"])
def test_media_at_another_rate_than_the_timeline(tmp_path, rate):
    shot = Shot.render(tmp_path / "shot.mov", FIRST_LINE, Fraction(rate), with_audio=False)
    clip = shot.clip(origin_frame=round(3600 * shot.rate), transcript=FIRST_LINE)
    start = clip.source_range.start_time.rescaled_to(25).value + 5
    clip.source_range = make_time_range(start, int(shot.speech.duration * 25) - 6)
    assert (
        measure_error_ms(annotate_to_metadata(make_timeline(V1=[clip]))[0], shot.words)
        < MAX_ERROR_MS
    )


def test_a_trimmed_clip_has_word_times_in_source_time(long_shot):
    start = int(25 * long_shot.words[10].start) - 4
    assert (
        measure_error_ms(
            align_from_lips(long_shot, start=start, transcript=SECOND_LINE), long_shot.words[10:]
        )
        < MAX_ERROR_MS
    )


def test_variable_frame_rate(shot, tmp_path):
    frame_indices = [index for index in range(shot.frame_count) if index < 45 or index % 3]
    frames = decode_rgb_frames(shot.path)
    path = write_video(
        tmp_path / "phone.mp4",
        [frames[index] for index in frame_indices],
        [index / 25 for index in frame_indices],
    )
    assert measure_error_ms(align_from_lips(shot, path), shot.words) < MAX_ERROR_MS


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_rotated_video(shot, tmp_path, quarter_turns):
    frames = [np.rot90(frame[:, 40:], -quarter_turns) for frame in decode_rgb_frames(shot.path)]
    path = write_video(
        tmp_path / "turned.mov",
        frames,
        prepare=lambda stream: stream.set_display_rotation(90 * quarter_turns),
    )
    assert measure_error_ms(align_from_lips(shot, path), shot.words) < MAX_ERROR_MS


def test_anamorphic_video_is_corrected_for_its_aspect_ratio(shot, tmp_path):
    def set_aspect_ratio(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4)

    frames = [
        cv2.resize(frame, (128, 512), interpolation=cv2.INTER_AREA)
        for frame in decode_rgb_frames(shot.path)
    ]
    path = write_video(tmp_path / "scope.mp4", frames, prepare=set_aspect_ratio)
    assert measure_error_ms(align_from_lips(shot, path), shot.words) < MAX_ERROR_MS


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [
        ("a.mov", "prores_ks", "yuv422p10le"),
        ("b.ts", "mpeg2video", "yuv420p"),
        ("c.mkv", "ffv1", "bgr0"),
    ],
)
def test_codecs_with_a_seek(long_shot, tmp_path, name, codec, pixel_format):
    path = write_video(
        tmp_path / name, decode_rgb_frames(long_shot.path), codec=codec, pixel_format=pixel_format
    )
    start = int(25 * long_shot.words[10].start) - 4
    result = align_from_lips(long_shot, path, start=start, transcript=SECOND_LINE)
    assert measure_error_ms(result, long_shot.words[10:]) < MAX_ERROR_MS


def test_a_cut_inside_the_clip(shot, tmp_path):
    frames = decode_rgb_frames(shot.path)
    wide_shot_frames = [
        np.pad(frame[::2, ::2], ((200, 56), (0, 256), (0, 0)), constant_values=220)
        for frame in frames[45:]
    ]
    path = write_video(tmp_path / "cut.mp4", frames[:45] + wide_shot_frames)
    assert measure_error_ms(align_from_lips(shot, path), shot.words) < MAX_ERROR_MS


def test_the_speaking_face_is_selected_over_the_listener(shot, tmp_path):
    frames = decode_rgb_frames(shot.path)
    path = write_video(tmp_path / "two.mp4", [np.hstack([frames[0], frame]) for frame in frames])
    assert measure_error_ms(align_from_lips(shot, path), shot.words) < MAX_ERROR_MS


def test_a_still_mouth_gets_no_words(shot, tmp_path):
    path = write_video(tmp_path / "still.mp4", decode_rgb_frames(shot.path)[:1] * shot.frame_count)
    result = align_from_lips(shot, path)
    assert (result["status"], result["words"]) == ("skipped", [])
    assert "does not match the lips" in result["reason"]


def test_a_briefly_visible_face_does_not_mask_a_lip_mismatch(shot, tmp_path):
    still = decode_rgb_frames(shot.path)[0]
    blurred = cv2.blur(still, (61, 61))
    frames = [np.hstack([still, blurred])] * (shot.frame_count - 8) + [
        np.hstack([still, still])
    ] * 8
    path = write_video(tmp_path / "passing.mp4", frames)
    assert "does not match the lips" in align_from_lips(shot, path)["reason"]


@pytest.mark.parametrize(
    ("name", "license_text"),
    [("default", "non-commercial use only"), ("open", "commercial use allowed")],
)
def test_the_model_and_its_license_are_reported_and_stored(shot, tmp_path, name, license_text):
    timeline_path = save_otio(
        make_timeline(V1=[shot.clip(transcript=shot.text)]), tmp_path / "cut.otio"
    )
    for arguments in (("annotate", timeline_path), ("check", shot.path), ("doctor",)):
        output = " ".join(invoke_cli(*arguments, "--model", name).output.split())
        assert f"{name} (" in output
    (clip,) = otio.adapters.read_from_file(tmp_path / "cut.annotated.otio").find_clips()
    metadata = clip.metadata["otio_vfa"]
    assert (metadata["lip_model"]["name"], license_text in metadata["lip_model"]["terms"]) == (
        name,
        True,
    )
    assert measure_error_ms(metadata, shot.words) < MAX_ERROR_MS


def test_video_without_a_face_reports_that_reason(shot, tmp_path):
    path = write_video(
        tmp_path / "sky.mp4", [np.full((90, 160, 3), 150, np.uint8)] * shot.frame_count
    )
    assert "no face" in align_from_lips(shot, path)["reason"]


def test_a_truncated_file_fails_its_clip(shot, tmp_path):
    path = write_video(tmp_path / "half.mkv", decode_rgb_frames(shot.path))
    with av.open(str(path)) as media:
        truncation_offset = [packet.pos for packet in media.demux()][shot.frame_count // 2]
    path.write_bytes(path.read_bytes()[:truncation_offset])
    result = align_from_lips(shot, path)
    assert result["status"] == "failed"
    assert "half.mkv" in result["reason"]
