"""Paper edits and phrase search, on timelines with known word times and the corpus's texts."""

import json
import logging
import random
import re
import shutil
import time
from collections import Counter
from logging.handlers import BufferingHandler

from benchmarks.common import CORPUS_DIRECTORY, WORK_DIRECTORY
from otio_vfa import OtioVfaError, Settings, export_file, find, read_paper_edit, write_selects
from otio_vfa.formats.transcript.word_file import read_spans
from otio_vfa.language.normalization import normalize_word
from otio_vfa.review.paper_edit.passages import find_passages
from otio_vfa.timeline.search import PhraseIndex, find_hits
from otio_vfa.workflows.find import open_annotated_timelines
from tests.helpers.builders import save_otio
from tests.helpers.interviews import Take, make_interview
from tests.helpers.random_paper_edits import SCRIPTS, apply_random_edits, make_random_takes

DOCUMENT_COUNT = 30  # of each kind of text
RETAKE_FRACTION = 0.2
DIRECTORY = WORK_DIRECTORY / "paper-edits"


def load_sentences() -> list[str]:
    """Return the English sentences of the corpus's training split."""
    path = CORPUS_DIRECTORY / "clips.jsonl"
    return [
        sentence
        for clip in map(json.loads, path.read_text("utf-8").splitlines())
        if (clip["split"], clip["language"]) == ("train", "en") and clip["set"] != "grid"
        for sentence in re.split(r"(?<=[.?!]) ", re.sub(r"[\[\]]", "", clip.get("text") or ""))
        if sentence and all(map(normalize_word, sentence.split()))
    ]


def clear_directory() -> None:
    """Remove earlier documents, which an export does not replace once they are edited."""
    shutil.rmtree(DIRECTORY, ignore_errors=True)
    DIRECTORY.mkdir()


def make_takes(
    generator: random.Random, sentences: list[str], take_count: int, length: int
) -> list[Take]:
    texts = generator.choices(sentences, k=take_count * length)
    for index in range(1, len(texts)):
        if generator.random() < RETAKE_FRACTION:
            texts[index] = generator.choice(texts[max(index - 20, 0) : index])
    turns = [(generator.choice(["Anna", "Anna", "Ben"]), text) for text in texts]
    return [Take(f"A{index:03}", turns[index * length :][:length]) for index in range(take_count)]


def measure_edits() -> None:
    """Count the documents whose selects are exact, with Word's tags and as if in plain text."""
    clear_directory()
    sentences, outcomes = load_sentences(), Counter[tuple[str, ...]]()
    logging.getLogger("otio_vfa").addHandler(warnings := BufferingHandler(10**6))
    for kind in ("corpus", *SCRIPTS):
        for seed in range(DOCUMENT_COUNT):
            generator = random.Random(f"benchmark {kind} {seed}")
            takes = (
                make_takes(generator, sentences, 3, 8)
                if kind == "corpus"
                else make_random_takes(generator, kind)
            )
            cut, document = (
                save_otio(make_interview(*takes), DIRECTORY / "a.otio"),
                DIRECTORY / f"{kind}{seed}.docx",
            )
            export_file(cut, document)
            (timeline,) = open_annotated_timelines(cut, Settings())
            words = [word for sentence in timeline.sentences for word in sentence.words]
            expected = apply_random_edits(document, [word.text for word in words], generator)
            tagged_spans = read_spans(document)
            variants = {"Word": tagged_spans}
            if kind == "corpus":
                variants["no tags"] = [span._replace(style_name=None) for span in tagged_spans]
            for variant, spans in variants.items():
                warnings.flush()
                try:
                    hits = find_passages(spans, [timeline])
                except OtioVfaError:
                    outcomes[kind, variant, "refused"] += 1
                    continue
                actual = [
                    index
                    for hit in hits
                    for index, word in enumerate(words)
                    if hit.start <= word.start < hit.end
                ]
                outcome = "differs, with a warning" if warnings.buffer else "differs silently"
                outcomes[kind, variant, "exact" if actual == expected else outcome] += 1
                if actual != expected:
                    print(kind, seed, variant, outcome, sorted(set(actual) ^ set(expected)))
    for key, document_count in sorted(outcomes.items()):
        print(*key, document_count, sep="\t")


def add_typo(text: str, generator: random.Random) -> str:
    """Delete, insert, replace or transpose one letter."""
    index, letter = generator.randrange(len(text) - 1), generator.choice("aeioulnrst")
    head, first, second, tail = text[:index], text[index], text[index + 1], text[index + 2 :]
    return (
        head
        + generator.choice([second, letter + first + second, letter + second, second + first])
        + tail
    )


def measure_search() -> None:
    """Search for words of five letters or more, and for pairs, as they are and with one typo."""
    clear_directory()
    sentences, generator = load_sentences(), random.Random(0)
    root = make_interview(Take("A001", [(None, text) for text in sentences]), has_phones=True)
    indices = list(
        map(
            PhraseIndex, open_annotated_timelines(save_otio(root, DIRECTORY / "a.otio"), Settings())
        )
    )
    word_lists = [list(map(normalize_word, text.split())) for text in sentences]
    print(sum(map(len, word_lists)), "words")
    for length in (1, 2):
        phrases = {
            " ".join(words[index : index + length])
            for words in word_lists
            for index in range(len(words) - length + 1)
        }
        counts = Counter[str]()
        for phrase in generator.sample(
            sorted(text for text in phrases if len(text) >= 5 and text.isascii()), 100
        ):
            for variant, query in (("correct", phrase), ("typo", add_typo(phrase, generator))):
                keys = [normalize_word(hit.text) for hit in find_hits(query, indices)]
                counts[f"{variant}: found"] += normalize_word(phrase) in keys
                counts[f"{variant}: also other text"] += bool(set(keys) - {normalize_word(phrase)})
        print(f"Of 100 phrases of {length} words:", dict(counts))


def measure_speed() -> None:
    """Print the CPU seconds of each step, for a short cut and for three hours of interviews."""
    clear_directory()
    for take_count, length in ((3, 8), (6, 350)):
        generator, cut, document = (
            random.Random(0),
            DIRECTORY / "a.otio",
            DIRECTORY / f"{length}.docx",
        )
        takes = make_takes(generator, load_sentences(), take_count, length)
        save_otio(root := make_interview(*takes, has_phones=True), cut)
        texts = [word for take in takes for _, text in take.sentences for word in text.split()]
        print(f"{len(texts)} words, {root.duration().to_seconds() / 60:.0f} minutes")
        run_timed("export", export_file, cut, document)
        apply_random_edits(document, texts, generator, length, highlight_probability=1)
        hits = run_timed("read back", read_paper_edit, document, cut)
        run_timed(
            f"write {len(hits)} selects", write_selects, "a", hits, DIRECTORY / "selects.otio"
        )
        run_timed("find", find, "somthing diferent", cut)


def run_timed(label: str, function, *arguments):
    start_time = time.process_time()
    result = function(*arguments)
    print(f"  {label}: {time.process_time() - start_time:.2f} s")
    return result
