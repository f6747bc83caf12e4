"""The synthetic job behind tests/golden/, which runs unchanged on any release.

It uses only the command and the documented API. Its faults are large, so that the keys in its
outputs do not depend on one model's accuracy.
"""

import csv
import json
import os
import threading
import time
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import opentimelineio as otio

from otio_vfa import Settings, watch
from otio_vfa.demo import voice
from tests.helpers.builders import (
    FIRST_LINE,
    SECOND_LINE,
    UNSPOKEN_LINE,
    Shot,
    invoke_cli,
    make_gap,
    make_timeline,
    save_otio,
    write_video,
)

FRENCH_LINE = "Mon frère va nous donner une carte de la côte."
GERMAN_LINE = "Mein Bruder bringt morgen eine Karte mit."
LONG_TEXT = (
    "Bob made a big map of the bay. Five of my maps were made of brown paper. "
    "We moved the boat before the warm weather came. Maybe Pam will buy some more for him. "
    "My family lives by a few farms. Please put both bottles back above the oven. "
    "Everybody must be home by five. Mom promised we would have a problem."
)
EDL = """TITLE: reel
FCM: DROP FRAME

001  AX V C 00:00:00;00 00:00:03;00 01:00:00;00 01:00:03;00
* FROM CLIP NAME: first.mov
* FROM CLIP: first.mov
"""
XML = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE xmeml>
<xmeml version="4"><sequence id="sequence-1"><name>sequence</name><uuid>only-in-the-xml</uuid>
<rate><timebase>25</timebase><ntsc>FALSE</ntsc></rate><media><video><track>
<clipitem id="clipitem-1"><name>first</name><start>0</start><end>75</end><in>0</in><out>75</out>
<file id="file-1"><name>first.mov</name><pathurl>first.mov</pathurl></file></clipitem>
</track></video></media></sequence></xmeml>
"""
EMPTY_TIMELINE = b"""{"OTIO_SCHEMA": "Timeline.1", "name": "cut",
"tracks": {"OTIO_SCHEMA": "Stack.1", "name": "tracks", "children": []}}"""
WATCH_RECORDS = ".otio-vfa-watch.json"
NO_WHISPER = ("--whisper", "no-whisper")
TIMEOUT_SECONDS = 300


def run_command(*arguments, exit_codes=(0,)):
    result = invoke_cli(*arguments)
    assert result.exit_code in exit_codes, result.output
    return result.stdout


def run_job(directory):
    """Render the media into `directory`, and write the timelines and JSON files beside it."""
    with chdir(directory):
        Path("no-whisper").mkdir()
        write_inputs()
        # Some clips fail on purpose, so these exit statuses are not what is being pinned.
        options = {"exit_codes": (0, 1, 3, 4)}
        dubs = ("--original", "A1=en", "--dub", "A2=fr", "--dub", "A3=de")
        summary = ("--json", "annotate-dubs.json")
        run_command(
            "annotate", "dubs.otio", *dubs, "--transcript", "A1=cues.csv", *NO_WHISPER, *summary
        )
        inputs = ("words.otio", "faults.otio", "sequence.xml", "reel.edl", "damaged.otio")
        run_command("annotate", *inputs, *NO_WHISPER, "--json", "annotate.json", **options)
        repair = ("--fix-sync", "-o", "repaired.annotated.otio", "--json", "repair.json")
        run_command("annotate", "faults.otio", *NO_WHISPER, *repair)
        run_command("check", "faults.otio", "damaged.otio", "--json", "check.json", **options)
        run_command("check", "dubs.otio", *dubs, "--json", "check-dubs.json", **options)
        sample = ("--sample", 0.25, "--json", "check-sample.json")
        run_command("check", "programme.otio", *sample, **options)
        audio = ("--sound", "first.wav", "--sound", "second.wav", "--sound", "second-copy.wav")
        match = ("first.mov", "second.mov", "blank.mov", *audio, "-o", "synced.otio")
        run_command("match", *match, "--json", "match.json", **options)
        run_command("fit", "first.mov", "slow.wav", "-o", "fitted.wav", "--json", "fit.json")
        fit = ("takes.otio", "A2", "-o", "fitted.otio", "--json", "fit-timeline.json")
        run_command("fit", *fit, **options)
        run_command(
            "audition", "long.mov", "lines.txt", "--language", "en", "--json", "audition.json"
        )
        cues = ("cues.csv", "--language", "en", "--original", "A1", "--json", "audition-cues.json")
        run_command("audition", "dubs.otio", *cues)
        Path("evaluate.json").write_text(run_command("evaluate", "corpus"), "utf-8")
        run_inconclusive_inputs()


def run_inconclusive_inputs():
    """Annotate speech with no face over it, and match a recording that holds one take twice."""
    speech = voice.synthesize_speech(FIRST_LINE)
    audio = Shot.from_audio(Path("once.wav"), speech)
    video = replace(audio, path=Path("blank.mov"))
    save_otio(
        make_timeline(V1=[video.clip()], A1=[audio.clip(transcript=FIRST_LINE)]), "unchecked.otio"
    )
    run_command("annotate", "unchecked.otio", *NO_WHISPER)
    Shot.from_audio(Path("twice.wav"), replace(speech, samples=np.tile(speech.samples, 2)))
    output = ("-o", "ambiguous.otio", "--json", "match-ambiguous.json")
    run_command("match", "first.mov", "--sound", "twice.wav", *output, exit_codes=(0, 1, 3, 4))


def run_transcription(directory):
    with chdir(directory):
        output = ("-o", "transcribed.annotated.otio", "--language", "en")
        run_command("annotate", "first.wav", *output, "--whisper", "openai/whisper-tiny")


def run_rating(directory, ratings_model):
    with chdir(directory):
        options = ("--ratings-model", ratings_model, "-o", "rated.annotated.otio")
        run_command("annotate", "first.mov", "--transcript", "script.txt", *options, *NO_WHISPER)


def write_inputs():
    first = Shot.render(Path("first.mov"), FIRST_LINE)
    second = Shot.render(Path("second.mov"), SECOND_LINE)
    long = Shot.render(Path("long.mov"), LONG_TEXT)
    dark, bright = np.full((2, 120, 160, 3), [[[[20]]], [[[230]]]], np.uint8)
    write_video(Path("blank.mov"), [dark] * 50 + [bright] * 50)
    blank = replace(first, path=Path("blank.mov"), frame_count=100)
    Path("damaged.mov").write_bytes(b"not a video")
    Path("damaged.otio").write_text("[")
    Path("script.txt").write_text(FIRST_LINE)
    Path("reel.edl").write_text(EDL)
    Path("sequence.xml").write_text(XML)
    Path("lines.txt").write_text(f"{LONG_TEXT}\n{'No. ' * 40}\n???\n")
    for name, shot in (("first", first), ("second", second), ("second-copy", second)):
        Shot.from_audio(Path(f"{name}.wav"), shot.speech)
    slow = Shot.from_audio(
        Path("slow.wav"), voice.synthesize_speech(FIRST_LINE, words_per_minute=90)
    )
    offline = replace(first, path=Path("offline.mov"))
    damaged = replace(first, path=Path("damaged.mov"))

    # Lips alone, a line that is not said, a cutaway, speech with no text, and unreadable media.
    cutaway = [first.clip(frames=55), blank.clip(start=35, frames=first.frame_count - 55)]
    video = [second.clip(transcript=SECOND_LINE), *cutaway, long.clip()]
    audio = [
        make_gap(second.frame_count),
        first.clip(transcript=f"{FIRST_LINE}\n{UNSPOKEN_LINE}"),
        long.clip(transcript=LONG_TEXT.partition(". ")[0]),
    ]
    save_otio(make_timeline(V1=[*video, offline.clip(), damaged.clip()], A1=audio), "words.otio")

    # The audio is 400 ms late, and 1200 ms late after the middle.
    middle = round(long.words[len(long.words) // 2].start * voice.SAMPLE_RATE)
    silence = np.zeros(round(0.4 * voice.SAMPLE_RATE))
    parts = [silence, long.speech.samples[:middle], silence, silence, long.speech.samples[middle:]]
    late = Shot.from_audio(Path("late.wav"), replace(long.speech, samples=np.concatenate(parts)))
    # Both clips start within speech, so that a repair cuts some off.
    late_clip = late.clip(start=25, frames=long.frame_count - 25, transcript=LONG_TEXT)
    save_otio(make_timeline(V1=[long.clip(start=25)], A1=[late_clip]), "faults.otio")

    write_dubbed_timeline(first, second)
    clips = {
        track: [item for _ in range(12) for item in (first.clip(), make_gap(100))]
        for track in ("V1", "A1")
    }
    save_otio(make_timeline(**clips), "programme.otio")
    takes = [slow.clip(frames=first.frame_count), offline.clip()]
    save_otio(
        make_timeline(V1=[first.clip(), first.clip()], A1=[first.clip()], A2=takes), "takes.otio"
    )
    write_corpus(first, second)


def write_dubbed_timeline(first, second):
    """The French dub is in time. The German one starts late, and lacks its last line."""
    french = Shot.from_audio(
        Path("fr.wav"), voice.synthesize_speech(FRENCH_LINE, "fr", words_per_minute=150)
    )
    german = Shot.from_audio(
        Path("de.wav"), voice.synthesize_speech(GERMAN_LINE, "de", padding_seconds=1.3)
    )
    shots = [first, second]

    def build_track(clips):
        return [item for clip, frames in clips for item in (clip, make_gap(150 - frames))]

    tracks = {
        "V1": [(shot.clip(), shot.frame_count) for shot in shots],
        "A1": [(shot.clip(), shot.frame_count) for shot in shots],
        "A2": [
            (french.clip(transcript=FRENCH_LINE, language="fr"), french.frame_count) for _ in shots
        ],
        "A3": [(german.clip(transcript=GERMAN_LINE, language="de"), german.frame_count)],
    }
    root = make_timeline(90000, **{name: build_track(clips) for name, clips in tracks.items()})
    save_otio(root, "dubs.otio")
    Path("cues.csv").write_text(
        "Cue,In,Out,Character,Dialogue\n"
        f"10,01:00:00:00,01:00:04:00,AMY,{FIRST_LINE}\n"
        f"20,01:00:06:00,01:00:10:00,BEN,{SECOND_LINE}\n"
        f"30,01:00:11:00,01:00:12:00,AMY,{UNSPOKEN_LINE}\n"
    )


def write_corpus(*shots):
    Path("corpus").mkdir()
    rows = [
        {
            "media": f"../{shot.path}",
            "set": "portrait",
            "split": split,
            "speaker": f"{split} {shot.path.stem}",
            "language": "en",
            "text": shot.text,
            "words": [
                {"text": word.text, "phones": [[p.ipa, p.start, p.end] for p in word.phones]}
                for word in shot.words
            ],
        }
        for shot in shots
        for split in ("train", "test")
    ]
    Path("corpus/clips.jsonl").write_text("\n".join(map(json.dumps, rows)))


def write_watched_timelines(directory):
    """Names, sizes and modification times are fixed, because the records hold their hash."""
    directory.mkdir(exist_ok=True)
    text = EDL.replace("first.mov", "offline.mov")
    (directory / "cut.edl").write_bytes(text.encode())
    (directory / "cut.otio").write_bytes(EMPTY_TIMELINE)
    for name in ("cut.edl", "cut.otio"):
        os.utime(directory / name, (1_700_000_000, 1_700_000_000))


def watch_until_recorded(directory, name):
    """Return the watch records, once the timeline `name` has been processed."""
    stop, deadline = threading.Event(), time.monotonic() + TIMEOUT_SECONDS
    options = {"settle": 0.1, "stop": stop}
    thread = threading.Thread(target=watch, args=(directory, Settings()), kwargs=options)
    thread.start()
    try:
        while thread.is_alive() and time.monotonic() < deadline:
            if (path := directory / WATCH_RECORDS).exists() and f'"{name}"' in path.read_text():
                break
            time.sleep(0.1)
    finally:
        stop.set()  # the timeline in progress is finished first
        thread.join()
    return json.loads((directory / WATCH_RECORDS).read_bytes())


def read_sheet(path):
    with path.open(encoding="utf-8-sig", newline="") as sheet:
        return list(csv.DictReader(sheet))


def write_repeated_timeline(source, output, count=6):
    """Repeat an annotated timeline, so that it has enough lines for `calibrate`."""
    root = otio.adapters.read_from_file(str(source))
    duration = root.duration().rescaled_to(25).value
    for track in root.tracks:
        track.append(make_gap(duration - track.duration().rescaled_to(25).value))
        track.extend([item.clone() for _ in range(count - 1) for item in track])
    save_otio(root, output)
