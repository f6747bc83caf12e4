"""An English scene and its French dub, as timed words for synthetic features."""

from tests.helpers.synthetic_features import FakeFeatureExtractor, make_timed_words

STARTS = [2, 7, 11.3, 16.9, 21.5, 27.4]
ENGLISH = [
    "Maybe we should move the big farm away by Friday.",
    "My brother promised to bring a map.",
    "Seventeen quick zebras crossed the frozen creek.",
    "Nobody believed a word of that story.",
    "Please put the blue vase back on the shelf.",
    "We never found out who opened the gate.",
]
FRENCH = [
    "Il est certain que la côte sera déserte ce soir.",
    "Son oncle a tout laissé dans la rue.",
    "Les enfants crient toujours quand la nuit arrive.",
    "Elle a cherché le chat sous le lit.",
    "Nous irons tous ensemble au jardin lundi.",
    "Je ne sais rien de cette histoire.",
]
LINES = [make_timed_words(text, start) for text, start in zip(ENGLISH, STARTS, strict=True)]
ORIGINAL = [word for line in LINES for word in line]


def make_dub_words(offset_seconds=0.0, **changes):
    """Return French words timed to `LINES`. `line2=(a, b)` shifts its start and end; None omits it."""
    words = []
    for index, (text, line) in enumerate(zip(FRENCH, LINES, strict=True)):
        if (change := changes.get(f"line{index}", (0, 0))) is not None:
            line_words, start, end = (
                make_timed_words(text, 0, "fr"),
                line[0].start + change[0],
                line[-1].end + change[1],
            )
            words += [
                word.shift_times(start + offset_seconds, (end - start) / line_words[-1].end)
                for word in line_words
            ]
    return words


def check_tracks(*dubs, faces=None, has_original=True, is_declared=True, **options):
    extractor = FakeFeatureExtractor()
    extractor.record("film", ORIGINAL, faces=faces)
    clips = [extractor.clip(track, "film", 0, 0, 36) for track in ("V1", "A1")[: 1 + has_original]]
    for index, words in enumerate(dubs, 2):
        extractor.record(f"dub{index}", words)
        clips.append(extractor.clip(f"A{index}", f"dub{index}", 0, 0, 36, language=None))
    roles = tuple(f"A{index + 2}" for index in range(len(dubs)) if is_declared)
    return extractor.check(clips, dub=roles, **options)
