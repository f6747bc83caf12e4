"""Verdicts and scores on drama, broadcast dubs, moved lines, voice-overs and paired faces."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from benchmarks.common import (
    FRAME_RATE,
    annotate_first_track,
    load_test_recordings,
    make_clip,
    make_timeline,
    probe_duration,
    run_ffmpeg,
)
from benchmarks.footage import (
    build_dub,
    load_drama_scenes,
    load_file,
    load_reels,
    load_spoken_sentences,
)
from benchmarks.signals import delay_waveform, splice_waveform, to_samples
from otio_vfa import Settings, check
from otio_vfa.core.interval import Interval
from otio_vfa.core.sync_results import GOOD_SCORE, TrackSync

DRAMA_DELAYS_MS = -280, 200
DUB_DELAYS_MS = -600, 700
VOICE_OVER_INTERVAL = Interval(4.0, 11.0)


def _format_result(track: TrackSync) -> str:
    scores = [line.score for line in track.lines if line.score is not None]
    return (
        f"{track.verdict} | {len(scores)} of {len(track.lines)} lines judged, "
        f"{track.judged_seconds:.1f} s | {sum(score < GOOD_SCORE for score in scores)} flagged"
    )


def _format_delay_error(delayed: TrackSync, undelayed: TrackSync, delay_ms: int) -> str:
    if delayed.sound_late_ms is None or undelayed.sound_late_ms is None:
        return f"{delay_ms:+} ms: {delayed.verdict}, not measured"
    error_ms = delayed.sound_late_ms - undelayed.sound_late_ms - delay_ms
    return f"{delay_ms:+} ms: {delayed.verdict}, error {error_ms:+} ms"


def measure_drama(model: Path) -> None:
    """The copies are out of sync, so each is judged without the offset that is measured in it."""
    settings = Settings(model=model)
    for scene in load_drama_scenes():
        as_given = scene.check_original(scene.waveform, settings)
        in_sync, *delayed_results = (
            scene.check_original(delay_waveform(scene.waveform, delay_ms / 1000), settings)
            for delay_ms in (-(as_given.sound_late_ms or 0), *DRAMA_DELAYS_MS)
        )
        errors = map(_format_delay_error, delayed_results, [as_given] * 2, DRAMA_DELAYS_MS)
        reason = in_sync.reason if in_sync.verdict == "unchecked" else ""
        print(scene.name, _format_result(in_sync), *errors, reason, sep=" | ")


def measure_broadcast_dubs(model: Path) -> None:
    settings = Settings(model=model)
    for scene in load_drama_scenes():
        for language, waveform in scene.dubs.items():
            as_given, *delayed_results = (
                scene.check_dub(delay_waveform(waveform, delay_ms / 1000), language, settings)
                for delay_ms in (0, *DUB_DELAYS_MS)
            )
            errors = map(_format_delay_error, delayed_results, [as_given] * 2, DUB_DELAYS_MS)
            print(f"{scene.name} in {language}", _format_result(as_given), *errors, sep=" | ")


def measure_false_alarms(model: Path) -> None:
    for name in ("ted", "grid"):
        paths = [recording.media for recording in load_test_recordings(name)]
        timeline = make_timeline(V1=list(map(make_clip, paths)), A1=list(map(make_clip, paths)))
        (track,) = check(timeline, Settings(model=model)).tracks
        print(name, _format_result(track), sep=" | ")


def measure_moved_lines(model: Path) -> None:
    """Move each line in turn by 0.4 to 0.8 s, in a constructed French dub of each reel."""
    rng, counts = np.random.default_rng(0), Counter[str]()
    for reel in load_reels():
        delays = rng.uniform(0.4, 0.8, len(reel.lines)) * rng.choice([-1, 1], len(reel.lines))
        for line, delay, line_delays in zip(reel.lines, delays, np.diag(delays), strict=True):
            dub = build_dub(reel, "fr", line_delays.tolist())
            result = reel.check_dub(dub, "fr", Settings(model=model))
            counts.update(_count_findings(result, line, delay))
    print(dict(counts))


def _count_findings(dub: TrackSync, moved_line: Interval[float], delay: float) -> dict[str, int]:
    """The amount is right if the line has boundary findings, all within three frames of `delay`."""
    findings = [
        finding for line in dub.lines for finding in line.findings if finding.late_ms is not None
    ]
    delays = [
        (finding.late_ms or 0) / 1000
        for finding in findings
        if finding.start < moved_line.end and moved_line.start < finding.end + 0.3
    ]
    return {
        "moved lines": 1,
        "right direction": bool(delays) and all(measured * delay > 0 for measured in delays),
        "right amount": bool(delays) and np.allclose(delays, delay, 0, 3 / FRAME_RATE),
        "notes on other lines": len(findings) - len(delays),
    }


def measure_voice_overs(model: Path) -> None:
    """Replace 7 s of each vlog with other voices, and mix its own audio under them at several levels."""
    rng, sentences = np.random.default_rng(0), load_spoken_sentences("fr")
    verdicts = defaultdict[float, Counter[str]](Counter)
    for recording in load_test_recordings("vlog"):
        original = (vlog := load_file(recording.media)).waveform
        parts = [
            np.pad(sentences[index] / sentences[index].std(), (0, to_samples(0.25)))
            for index in rng.choice(len(sentences), 4)
        ]
        voice_over = np.resize(np.concatenate(parts), len(original)) * original.std()
        for gain_db in (-12, -15, -20, -np.inf):
            mix = voice_over + original * 10 ** (gain_db / 20)
            waveform = splice_waveform(original, VOICE_OVER_INTERVAL, mix)
            track = vlog.check_original(waveform, Settings(model=model))
            has_wrong_audio = any(fault.kind == "other_picture" for fault in track.faults)
            verdicts[gain_db]["wrong audio" if has_wrong_audio else str(track.verdict)] += 1
    for gain_db, counts in verdicts.items():
        print(f"original at {gain_db} dB: {dict(counts)}")


def measure_speaker_selection(model: Path) -> None:
    """Show two ted speakers side by side, both speaking, with the audio of one."""
    recordings = sorted(
        load_test_recordings("ted"), key=lambda recording: probe_duration(recording.media)
    )
    counts = Counter[bool]()
    video_clips, audio_clips = [], []
    for index, recording in enumerate(recordings):
        distractor = next(
            candidate
            for candidate in recordings[index + 1 :] + recordings[::-1]
            if candidate.speaker != recording.speaker
        )
        path = _render_side_by_side(index, recording.media, distractor.media)
        duration = min(probe_duration(path), probe_duration(recording.media))
        video_clips.append(make_clip(path, duration=duration))
        audio_clips.append(make_clip(recording.media, recording.text, duration=duration))
    for index, result in enumerate(
        annotate_first_track(make_timeline(V1=video_clips, A1=audio_clips), Settings(model=model))
    ):
        for line in (line for entry in result.sync for line in entry.lines if line.mouth):
            counts[(line.mouth[0] > 224) == index % 2] += 1
    print(
        f"The right face for {counts[True]} of {counts.total()} lines, in {len(recordings)} pairs"
    )


def _render_side_by_side(index: int, speaker: Path, distractor: Path) -> Path:
    filters, order = "scale=224:224,setpts=PTS-STARTPTS", "[b][a]" if index % 2 else "[a][b]"
    layout = f"[0:v]{filters}[a];[1:v]{filters}[b];{order}hstack=shortest=1"
    inputs = "-i", speaker, "-stream_loop", 1, "-i", distractor
    return run_ffmpeg(f"pair{index}.mp4", *inputs, "-filter_complex", layout, "-an", "-crf", 16)
