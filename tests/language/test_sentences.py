"""Sentence boundaries around abbreviations, quotations and the terminators of other scripts."""

import pytest

from otio_vfa.language.config import LanguageConfig, find_language_config
from otio_vfa.language.segmentation import Cue, build_pronounced_lines
from otio_vfa.language.sentences import is_sentence_end

# A bar marks each expected boundary.
CASES = """
en Martin Vale Jr. sold it.|Norvik Inc. bought it.|The agent was Owen Pike Jr.|Nobody else came.
en We bought pens, paper, etc. and left.|We had tea, cake, etc.|Then we left.
en Sgt. Pepper met Gen. Lee at Mt. Hood.|No.|I said no.|Room No. 5 is free.
en So do I.|You know it.|Take plan B.|It's better.
en J. A. Smith wrote it.|The U.S. Army left.|I live in the U.S.|How about you?
en Smith vs. Jones was on Jan. 5 at approx. 3 p.m. in St. Louis.
en "Stop!" she said.|He said, "Go home.|It is late."|I went.
en I need a pen.|Robert has one.|It is 5 m.|Anna measured it.
en yes.|i know.|ask dr. lee.
en MR. SMITH LEFT.|WE STAYED.
de Das ist z. B. Obst usw. und so.|Prof. Dr. Meier kommt ggf. Montag.|Äpfel usw.|Dann gingen wir.
de Die sog. Reform kostet inkl. Steuern viel.|Er ist weg.|Peter bleibt.
fr M. Dupont et Mme. Durand, etc. sont là.|Oui !|C'est l'art.|Voilà.
es El Sr. Gómez vive allí.|¿Qué dice?|La Lic. Pérez llegó.|Vi el mar.|Es azul.
it Il dott. Rossi e l'ing. ecc. sono qui.|Bene.
pt O Sr. Silva mora na Av. Paulista.|Vamos ir.|Sim.
""".strip().splitlines()
OTHER_LANGUAGE_CASES = """
ru Это дом проф. Иванова, т. е. наш.|Да.
pl To np. dom prof. Nowaka.|Tak.
hi डॉ. शर्मा आए।|ठीक है।
ar كيف حالك؟|أنا بخير.|د. أحمد هنا.
el Τι κάνεις;|Καλά.
fi Hän tuli esim. eilen.|Hyvä.
""".strip().splitlines()


@pytest.mark.parametrize("row", CASES)
def test_lines_are_the_sentences(row):
    language, text = row.split(maxsplit=1)
    lines = build_pronounced_lines([Cue(text.replace("|", " "))], language)
    assert "|".join(line.text for line in lines) == text


@pytest.mark.parametrize("row", OTHER_LANGUAGE_CASES)
def test_boundaries_need_no_row_in_the_language_table(row):
    language, text = row.split(maxsplit=1)
    config = find_language_config(language) or LanguageConfig(language)
    first_token, *tokens = text.replace("|", " ").split()
    sentences = [[first_token]]
    for token in tokens:
        if is_sentence_end(sentences[-1], token, language, config, has_capitals=True):
            sentences.append([])
        sentences[-1].append(token)
    assert "|".join(map(" ".join, sentences)) == text
