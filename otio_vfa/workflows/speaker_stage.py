"""The stage that gives aligned words their speakers."""

from collections.abc import Callable
from dataclasses import replace

from otio_vfa.core.settings import Settings
from otio_vfa.core.speaker_names import SpeakerNames
from otio_vfa.dialogue.map import DialogueMap
from otio_vfa.dialogue.speaker_links import find_links
from otio_vfa.dialogue.speakers import SpeakerIdentifier
from otio_vfa.dialogue.voice_windows import plan_voice_windows
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.features.store import FeatureStore
from otio_vfa.words.alignment import AlignedWords
from otio_vfa.words.word_speakers import add_dub_characters, apply_speakers
from otio_vfa.workflows.analysis_results import Analysis


class InputSpeakers:
    """The speakers of one input, whose timelines share their labels and the names of `settings`."""

    def __init__(self, settings: Settings) -> None:
        count = settings.speaker_count
        self.identifier = None if count == 0 else SpeakerIdentifier(count)
        self._names = SpeakerNames(settings.speaker_name) if settings.speaker_name else None

    def rename_speakers(self, analysis: Analysis) -> Analysis:
        if not (names := self._names):
            return analysis
        clips = {index: names.rename_result(result) for index, result in analysis.clips.items()}
        return replace(analysis, clips=clips, tracks=list(map(names.rename_track, analysis.tracks)))

    def warn_about_unused_labels(self) -> None:
        if self._names:
            self._names.warn_about_unused_labels()


def extract_voice_features(
    extractor: FeatureExtractor,
    features: FeatureStore,
    dialogue: DialogueMap,
    words: AlignedWords,
    identifier: SpeakerIdentifier | None,
) -> Callable[[], AlignedWords]:
    """Start embedding the voices of `words`, unless scripts name them all or `identifier` is None.

    Returns:
        A function that waits for the embeddings, and returns `words` with their speakers.
    """
    words = add_dub_characters(words, dialogue.tracks)
    lines = [span.timed_line for span in words.lines]
    track_lines = [(span.track_path, line) for span, line in zip(words.lines, lines, strict=True)]
    windows = plan_voice_windows(features, dialogue.tracks, track_lines) if identifier else []
    sources = [window.source for window in windows]
    load_embeddings = extractor.voice_embedder.submit(sources) if windows else lambda: None

    def add_speakers() -> AlignedWords:
        if not identifier or (embeddings := load_embeddings()) is None:
            return apply_speakers(words, [[line.speaker] * len(line.words) for line in lines])
        links = find_links(dialogue, features, windows)
        speakers = identifier.identify_speakers(lines, windows, embeddings, links)
        return apply_speakers(words, speakers)

    return add_speakers
