"""Word alignment from audio, across track layouts, channels and kinds of transcript."""

from dataclasses import replace

import numpy as np
import pytest

from otio_vfa.core.results import TRIMMED_REASON
from otio_vfa.demo import voice
from tests.helpers.builders import (
    FIRST_LINE,
    SECOND_LINE,
    UNSPOKEN_LINE,
    Shot,
    annotate_to_metadata,
    make_gap,
    make_timeline,
    measure_error_ms,
    write_audio_streams,
)

MAX_ERROR_MS = 35
SENTENCES = {
    "en": "The 3 ships sailed past Zanzibar before midnight.",
    "fr": "L'équipage a préparé 12 bateaux pour demain matin.",
    "it": "L'anno prossimo partiamo con 4 barche da Palermo.",
    "de": "Wir fahren morgen mit 7 Booten nach Flensburg.",
    "es": "Mañana salimos con 5 barcos hacia Valparaíso.",
    "pt-BR": "Amanhã partimos com 6 barcos para Salvador.",
}


def get_evidence_kinds(result):
    return {word["evidence"] for word in result["words"]}


def write_subtitles(path, cues, hours=0):
    blocks = (
        f"{cue_number}\n{hours:02}:00:{start:06.3f} --> {hours:02}:00:{start + 2:06.3f}\n{text}\n"
        for cue_number, (start, text) in enumerate(cues, 1)
    )
    path.write_text("\n".join(blocks))
    return (str(path),)


@pytest.mark.parametrize("language", SENTENCES)
def test_an_audio_only_clip_in_each_language(tmp_path, language):
    take = Shot.from_audio(
        tmp_path / "a.wav", voice.synthesize_speech(SENTENCES[language], language)
    )
    (result,) = annotate_to_metadata(
        make_timeline(A1=[take.clip(transcript=take.text, language=language)])
    )
    assert measure_error_ms(result, take.words) < 50
    assert get_evidence_kinds(result) == {"audio"}
    assert result["lines"][0]["language"] == language


def test_dual_system_words_are_in_the_source_time_of_the_video(shot, tmp_path):
    recorder = Shot.from_audio(
        tmp_path / "a.wav", voice.synthesize_speech(FIRST_LINE, padding_seconds=2.5)
    )
    root = make_timeline(
        V1=[shot.clip(start=4, transcript=FIRST_LINE)], A1=[recorder.clip(start=54)]
    )
    video_result, audio_result = annotate_to_metadata(root)
    assert measure_error_ms(video_result, shot.words) < MAX_ERROR_MS
    assert get_evidence_kinds(video_result) == {"audio"}
    assert not audio_result


def test_a_j_cut_splits_its_words_between_the_video_clips_and_the_audio_clip(shot, other_shot):
    root = make_timeline(
        V1=[other_shot.clip(frames=30), shot.clip(start=30, frames=30)],
        A1=[shot.clip(transcript=FIRST_LINE)],
    )
    clips = annotate_to_metadata(root)
    midpoint_frames = [25 * (word.start + word.end) / 2 for word in shot.words]
    for result, (start_frame, end) in zip(clips, [(0, 30), (30, 60), (60, 999)], strict=True):
        expected_words = [
            word
            for word, midpoint in zip(shot.words, midpoint_frames, strict=True)
            if start_frame <= midpoint < end
        ]
        assert measure_error_ms(result, expected_words) < 2 * MAX_ERROR_MS


@pytest.fixture(scope="module")
def waveforms(shot, other_shot):
    return shot.speech.samples, np.resize(other_shot.speech.samples, len(shot.speech.samples))


@pytest.mark.parametrize(
    ("metadata", "settings"),
    [
        ({"Resolve_OTIO": {"Channels": [{"Source Track ID": 1, "Source Channel ID": 1}]}}, {}),
        (
            {
                "PremierePro_OTIO": {
                    "AudioChannels": {"SecondaryAssignments": [{"SecondaryChannelIndex": 2}]}
                }
            },
            {},
        ),
        ({"fcp_xml": {"@premiereChannelType": "mono", "sourcetrack": {"trackindex": "3"}}}, {}),
        ({}, {"stream": 2, "channel": 2}),
    ],
)
def test_the_mapped_channel_of_a_stream_that_starts_late(
    shot, waveforms, tmp_path, metadata, settings
):
    dialogue, interference = waveforms
    delay_samples = voice.SAMPLE_RATE // 4
    streams = (
        ("mono", [interference]),
        ("stereo", [interference[delay_samples:], dialogue[delay_samples:]]),
    )
    clip = replace(
        shot, path=write_audio_streams(tmp_path / "a.mka", *streams, starts=[0, 0.25])
    ).clip(transcript=FIRST_LINE)
    clip.metadata.update(metadata)
    assert (
        measure_error_ms(annotate_to_metadata(make_timeline(A1=[clip]), **settings)[0], shot.words)
        < MAX_ERROR_MS
    )


def test_surround_dialogue_is_taken_from_the_centre(shot, waveforms, tmp_path):
    dialogue, interference = waveforms
    path = write_audio_streams(
        tmp_path / "mix.wav",
        (
            "5.1",
            [
                interference / 3,
                interference / 3,
                dialogue,
                0 * interference,
                interference / 3,
                interference / 3,
            ],
        ),
    )
    clip = replace(shot, path=path).clip(transcript=FIRST_LINE)
    assert (
        measure_error_ms(annotate_to_metadata(make_timeline(A1=[clip]))[0], shot.words)
        < 2 * MAX_ERROR_MS
    )
    assert "no channel 7" in annotate_to_metadata(make_timeline(A1=[clip]), channel=7)[0]["reason"]


def test_the_track_option_selects_the_words(shot, other_shot):
    root = make_timeline(
        V1=[shot.clip()],
        A1=[other_shot.clip(transcript=SECOND_LINE)],
        A2=[shot.clip(transcript=FIRST_LINE)],
    )
    both_speakers = sorted(word["text"] for word in annotate_to_metadata(root)[0]["words"])
    assert both_speakers == sorted(f"{FIRST_LINE} {SECOND_LINE}".split())
    assert (
        measure_error_ms(annotate_to_metadata(root, track="a1")[0], other_shot.words) < MAX_ERROR_MS
    )
    assert measure_error_ms(annotate_to_metadata(root, track="a2")[0], shot.words) < MAX_ERROR_MS


def test_a_takes_transcript_is_matched_to_the_part_in_use(long_shot, tmp_path):
    take = Shot.from_audio(tmp_path / "take.wav", long_shot.speech)
    take.path.with_suffix(".txt").write_text(f"{UNSPOKEN_LINE}\n{take.text}\n{UNSPOKEN_LINE}")
    start, end = (round(25 * take.words[index].start) for index in (3, 14))
    (result,) = annotate_to_metadata(make_timeline(A1=[take.clip(start, end - start)]))
    assert measure_error_ms(result, take.words[3:14]) < MAX_ERROR_MS
    trimmed = [line["text"] for line in result["untimed"] if line["reason"] == TRIMMED_REASON]
    assert trimmed == ["Maybe we should", "bring a map from Palm Bay."]


@pytest.mark.parametrize(("start", "hours"), [(0, 0), (90_000, 0), (90_000, 1), (0, 1)])
def test_approximate_subtitles_for_the_whole_timeline(shot, other_shot, tmp_path, start, hours):
    root = make_timeline(start, A1=[shot.clip(), make_gap(250), other_shot.clip(), shot.clip()])
    cues = [(0.0, FIRST_LINE), (15.2, SECOND_LINE), (18.9, FIRST_LINE)]
    clips = annotate_to_metadata(
        root, transcript=write_subtitles(tmp_path / "reel.srt", cues, hours)
    )
    for result, take in zip(clips, (shot, other_shot, shot), strict=True):
        assert measure_error_ms(result, take.words) < MAX_ERROR_MS


def test_a_transcript_for_one_named_clip(shot, other_shot, tmp_path):
    (tmp_path / "b.txt").write_text(SECOND_LINE)
    root = make_timeline(A1=[shot.clip(transcript=FIRST_LINE), other_shot.clip(name="take 2")])
    assert (
        measure_error_ms(
            annotate_to_metadata(root, transcript=(f"take 2={tmp_path / 'b.txt'}",))[1],
            other_shot.words,
        )
        < MAX_ERROR_MS
    )


def test_unspoken_lines_and_unscripted_speech_are_reported(long_shot, tmp_path, caplog):
    """The user's words are aligned even if Whisper cannot be loaded."""
    text = f"{UNSPOKEN_LINE} {SECOND_LINE}"
    root = make_timeline(V1=[long_shot.clip(transcript=text)], A1=[long_shot.clip()])
    video_result, _ = annotate_to_metadata(root, whisper=str(tmp_path))
    assert video_result["status"] == "ok"
    assert measure_error_ms(video_result, long_shot.words[10:]) < MAX_ERROR_MS
    assert [line["text"] for line in video_result["untimed"]] == [UNSPOKEN_LINE]
    (speech,) = video_result["unscripted"]
    assert (speech["start"], speech["end"]) == pytest.approx((0.5, long_shot.words[9].end), abs=0.3)
    assert "--whisper" in caplog.text


def test_a_wrong_transcript_is_not_aligned(shot, tmp_path):
    (result,) = annotate_to_metadata(
        make_timeline(A1=[shot.clip(transcript=UNSPOKEN_LINE)]), whisper=str(tmp_path)
    )
    assert (result["status"], result["words"]) == ("skipped", [])
    assert "not heard" in result["reason"]


def test_auto_uses_the_lips_during_an_audio_dropout(long_shot, tmp_path):
    samples = long_shot.speech.samples.copy()
    samples[int(voice.SAMPLE_RATE * (long_shot.words[10].start - 0.1)) :] = 0
    audio_take = Shot.from_audio(tmp_path / "a.wav", replace(long_shot.speech, samples=samples))
    root = make_timeline(V1=[long_shot.clip(transcript=long_shot.text)], A1=[audio_take.clip()])
    video_result, _ = annotate_to_metadata(root)
    assert [word["evidence"] for word in video_result["words"]] == ["audio"] * 10 + ["lips"] * 10
    assert measure_error_ms(video_result, long_shot.words) < 70
    assert len(annotate_to_metadata(root, evidence="audio")[0]["words"]) == 10
    assert get_evidence_kinds(annotate_to_metadata(root, evidence="lips")[0]) == {"lips"}


def test_auto_combines_audio_and_lips_in_babble(shot, tmp_path):
    crowd = (
        voice.synthesize_speech(text, language, padding_seconds=0).samples
        for language, text in SENTENCES.items()
    )
    noise = sum(np.resize(samples, len(shot.speech.samples)) for samples in crowd) / 2
    audio_take = Shot.from_audio(
        tmp_path / "a.wav", replace(shot.speech, samples=(shot.speech.samples + noise) / 4)
    )
    video_result, _ = annotate_to_metadata(
        make_timeline(V1=[shot.clip(transcript=FIRST_LINE)], A1=[audio_take.clip()])
    )
    assert get_evidence_kinds(video_result) == {"both"}
    assert measure_error_ms(video_result, shot.words) < 60
