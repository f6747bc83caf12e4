"""A short scene with three dubs, on synthetic features, whose second line crosses a cut.

Its frames are grey, with a red spot on the speaker's mouth and a blue one on the listener's. The
speaker is on the left before the cut and on the right after it.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import opentimelineio as otio

from otio_vfa.core.result_serialization import serialize_result
from otio_vfa.media.encoding import encode_media
from tests.helpers.builders import make_time_range, make_timeline, write_video
from tests.helpers.synthetic_features import FakeFeatureExtractor, make_edit_list, make_timed_words

CUT_SECONDS, DURATION_SECONDS = 7, 20
ENGLISH = {
    1: "Maybe we should move the big farm away.",
    5.5: "My brother promised to bring a map from Palm Bay.",
    11: "Nobody believed a word of that story.",
    16: "Please put the blue vase back.",  # off screen
}
FRENCH = [
    "Il est certain que la côte sera déserte.",
    "Son oncle a tout laissé dans la rue ce matin.",
    "Les enfants crient toujours la nuit.",
    "Elle a cherché le chat.",
]
GERMAN = [
    "Wir sollten den großen Hof verlegen.",
    "Mein Bruder bringt uns morgen eine Karte.",
    "Niemand hat diese Geschichte geglaubt.",
    "Stell die blaue Vase zurück.",
]
SCRIPT_INJECTION = "</script><script>document.title='hacked'</script>"
LINES = [make_timed_words(text, start) for start, text in ENGLISH.items()]


def _make_dub(texts, language, extra_seconds_by_line):
    """Return timed words. `extra_seconds_by_line` lengthens a line by index; None omits it."""
    words = []
    for index, (text, line) in enumerate(zip(texts, LINES, strict=True)):
        if (extra_seconds := extra_seconds_by_line.get(index, 0)) is not None:
            line_words, duration = (
                make_timed_words(text, 0, language),
                line[-1].end + extra_seconds - line[0].start,
            )
            words += [
                word.shift_times(line[0].start, duration / line_words[-1].end)
                for word in line_words
            ]
    return words


class DubbedScene:
    """A2 is a good French dub, A3 a German one whose second line is too long, and A4 omits a line."""

    def __init__(self, directory=Path(), cue_sheet=None):
        self.extractor = extractor = FakeFeatureExtractor()
        original, visible_words = (
            [word for line in LINES[:count] for word in line] for count in (4, 3)
        )
        extractor.record("left.mov", faces=[visible_words, []])
        extractor.record("right.mov", faces=[[], visible_words])
        clips = [
            extractor.clip("V1", "left.mov", 0, 0, CUT_SECONDS),
            extractor.clip(
                "V1", "right.mov", CUT_SECONDS, CUT_SECONDS, DURATION_SECONDS - CUT_SECONDS
            ),
        ]
        for track, language, words in [
            ("A1", "en", original),
            ("A2", "fr", _make_dub(FRENCH, "fr", {})),
            ("A3", "de", _make_dub(GERMAN, "de", {1: 0.48})),
            ("A4", "fr", _make_dub(FRENCH, "fr", {2: None})),
        ]:
            extractor.record(f"{track}.wav", words)
            text = " ".join(word.text for word in words)
            metadata = {
                "transcript": None if cue_sheet and track == "A1" else text,
                "language": language,
            }
            clips.append(extractor.clip(track, f"{track}.wav", 0, 0, DURATION_SECONDS, **metadata))
        self.clips = [
            replace(clip, source=replace(clip.source, path=directory / clip.name)) for clip in clips
        ]
        self.clips[0] = replace(self.clips[0], name=SCRIPT_INJECTION)
        sheets = (f"A1={cue_sheet}",) if cue_sheet else ()
        self._results = extractor.analyse(self.clips, dub=("A2", "A3", "A4"), transcript=sheets)

    def build_annotated_timeline(self, with_audio=False):
        """Return the annotated timeline, from 01:00:00:00. ANNA speaks the first and third lines."""
        clips = []
        for clip in self.clips[:2]:
            fields = serialize_result(self._results[clip.index]) | {
                "clock": {"zero": "0", "scale": "1"}
            }
            for line in [*fields["lines"], *fields["sync"][0]["lines"]]:
                line["speaker"] = "ANNA" if line["start"] % 10 < 4 else "BEN"
            source_range = make_time_range(25 * clip.span.start, 25 * clip.span.duration)
            clips.append(otio.schema.Clip(clip.name, None, source_range, {"otio_vfa": fields}))
        audio_tracks = {
            clip.track_name: [self._build_audio_clip(clip)] for clip in self.clips[2:] if with_audio
        }
        return make_timeline(90_000, V1=clips, **audio_tracks)

    def _build_audio_clip(self, clip):
        result, metadata = self._results.get(clip.index), {}
        if result:
            metadata["otio_vfa"] = serialize_result(result) | {"clock": {"zero": "0", "scale": "1"}}
        return otio.schema.Clip(
            clip.name, None, make_time_range(0, 25 * DURATION_SECONDS), metadata
        )

    def render_media(self):
        """Write the media files, and return the feature store."""
        for clip, mouth_positions in zip(self.clips, [(200, 500), (500, 200)], strict=False):
            frame = np.full((300, 640, 3), 128, np.uint8)
            for x, colour in zip(mouth_positions, [(255, 0, 0), (0, 0, 255)], strict=True):
                frame[180:220, x - 20 : x + 20] = colour
            write_video(
                clip.source.path,
                [frame] * (DURATION_SECONDS + 1),
                times=range(DURATION_SECONDS + 1),
            )
        for clip in self.clips[2:]:
            encode_media(
                clip.source.path,
                "wav",
                audio=(np.sin(np.arange(DURATION_SECONDS * 16_000) / 9) / 4, 16_000),
            )
        return self.extractor.extract(make_edit_list(self.clips), self.clips)
