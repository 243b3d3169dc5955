"""Detects a sentence's references to other sentences, so that a summary has no dangling reference."""

import re
from collections.abc import Iterator, Set
from functools import cache, lru_cache
from typing import NamedTuple

from db.text.document_records import Document
from db.text.term_statistics import load_prior_statistics
from ir.summary.scoring.sentence_openers import ANAPHOR_OPENER, CONNECTIVE_OPENER, classify_opener
from ir.summary.selection import SentenceReferences


class ReferencePatterns(NamedTuple):
    """One language's regular expressions for referring words, in lower case."""

    definite_articles: str
    modifiers: str  # words after a noun that specify its referent
    abstract_nouns: str  # nouns that refer to the previous statement: "The answer"
    third_person_pronouns: str  # resolved if a name precedes them in the sentence
    leading_anaphors: str  # anaphoric only within the first LEADING_WORD_COUNT words
    anaphors: str
    attributions: str  # words that attribute a statement to a source
    speaker_pronouns: str  # first- and second-person pronouns


REFERENCE_PATTERNS = {
    "en": ReferencePatterns(
        definite_articles="the",
        modifiers="of|that|who|which|to|for|between|behind|in|on|at|from",
        abstract_nouns="answer|question|reason|result|problem|issue|idea|point|goal|aim|difference|change|move|decision"
        "|comment|remark|claim|figure|number|finding|statement|response|reaction|episode|incident|case|approach|latter",
        third_person_pronouns="he|she|him|his|her",
        leading_anaphors="it|they|them|their|also|too|then|again|later|others?|another|more|further|second|similar(?:ly)?|either",
        anaphors=r"these|those(?! who| with| in| of)|(?<!as )such(?! as)|the (?:same|latter|other|rest|two|pair)"
        r"|this(?! (?:year|month|week|weekend|season|morning|afternoon|evening|spring|summer|autumn|fall|winter))"
        r"|(?<=[a-z] )also|here"
        r"|(?:do|did|does|doing|of|for|to|at|by|on|in|about|after|before|with|like|from) that|that(?=\.)|do(?:ing)? so"
        r"|however|though(?=[,.])|instead(?! of)|meanwhile|for (?:example|instance)|as well(?! as)|at the time(?! of)"
        r"|(?:s?he|they|it) (?:also )?(?:said|says|added|adds|wrote|told|explained|continued|noted)(?=[.,]| in)",
        attributions="said|says|told|according to",
        speaker_pronouns="i|me|my|we|our|your?",
    ),
    "de": ReferencePatterns(
        definite_articles="der|die|das",
        modifiers="des|der|von|vom|für|zwischen|in|im|aus",
        abstract_nouns="antwort|frage|grund|ergebni|problem|idee|ziel|schritt|entscheidung|aussage|zahl|zahlen|vorfall|fall",
        third_person_pronouns="er|ihm|ihn|seine[mnrs]?",
        leading_anaphors="sie|ihnen|ihre[mnrs]?|auch|ebenfalls|aber|dann|andere[mnrs]?|weitere[mnrs]?|ebenso|zuvor|später",
        anaphors="dies|diese[mnrs]?(?! (?:jahr|woche|monat|saison))|solche[mnrs]?|jedoch|allerdings|dagegen|hingegen"
        "|demnach|deshalb|daher|zudem|außerdem|dort|damals|dabei|dadurch|daraufhin|danach|die folge|die beiden"
        "|(?:sagte?|so|erklärte?|betonte?) (?:er|sie)|hieß es|heißt es",
        attributions="sagte?|teilte|erklärte|berichtete?|laut|zufolge|angaben",
        speaker_pronouns="ich|mir|mich|mein|meine[mnrs]?|wir|uns|unsere?[mnrs]?|du|dich|deine?",
    ),
    "fr": ReferencePatterns(
        definite_articles="le|la|les|l",
        modifiers="de|du|des|d|qui|que|dont|pour|entre",
        abstract_nouns="réponse|question|raison|résultat|problème|idée|objectif|but|décision|propo|chiffre|séquence",
        third_person_pronouns="il(?! (?:y a|faut|s['’]agit))|elle|lui",
        leading_anaphors="ils|elles|leurs?|aussi|également|alors|ensuite|autres?|même",
        anaphors="ce(?! (?:qu[ie]?|sont|lundi|mardi|mercredi|jeudi|vendredi|samedi|dimanche|matin|soir|week))|ces|cela"
        r"|cet(?! été)|cette(?! (?:année|semaine|nuit|saison))|cependant|toutefois|en revanche|par ailleurs|pourtant"
        r"|quant à|ici|de son côté|(?<=-)(?:ils?|elles?)(?=\.)",
        attributions="selon|déclaré|indiqué|annoncé|affirm[eé]|expliqu[eé]|précis[eé]|rapport[eé]",
        speaker_pronouns="je|j|mon|ma|mes|nous|notre|nos|vous|votre|vos",
    ),
    "es": ReferencePatterns(
        definite_articles="el|la|los|las",
        modifiers="de|del|que|para|entre|en",
        abstract_nouns="respuesta|pregunta|razón|motivo|resultado|problema|idea|objetivo|decisión|medida|cifra|caso",
        third_person_pronouns="él|ella",
        leading_anaphors="ell[oa]s|también|tampoco|otr[oa]s?|luego|entonces|mism[oa]",
        anaphors="est[ea](?! (?:año|mes|semana|lunes|martes|miércoles|jueves|viernes|sábado|domingo|noche"
        "|mañana|tarde))|est[oa]s|esto|es[eao]|es[oa]s|ello|dich[oa]s|dicha|sin embargo"
        "|no obstante|(?:dijo|añadió|agregó|explicó|señal(?:ó|ado)|afirm(?:ó|ado))(?=\\.)"
        "|por su parte|asimismo|ahí|además(?! de)",
        attributions="dijo|según|informó|explicó|señaló|afirmó|informado|explicado|señalado",
        speaker_pronouns="yo|mis?|nosotros|nuestr[oa]s?|hemos|estamos|tenemos|tus?|puedes",
    ),
    "pt": ReferencePatterns(
        definite_articles="o|a|os|as",
        modifiers="de|do|da|dos|das|que|para|entre|em",
        abstract_nouns="resposta|pergunta|razão|motivo|resultado|problema|ideia|objetivo|decisão|medida|número|caso",
        third_person_pronouns="ele|ela|del[ea]",
        leading_anaphors="el[ea]s|também|ainda|outr[oa]s?|então|mesm[oa]",
        anaphors="[nd]?est[ea](?! (?:ano|mês|semana|segunda|terça|quarta|quinta|sexta|sábado|domingo|noite|manhã))"
        "|[nd]?est[ea]s|[nd]?ess[ea]s?|[nd]?is[st]o|no entanto|porém|contudo|por sua vez"
        r"|(?:disse|afirmou|acrescentou|explicou|referiu)(?=\.)",
        attributions="disse|afirmou|informou|explicou|segundo|de acordo com",
        speaker_pronouns="eu|meus?|minhas?|nós|noss[oa]s?|estou|estamos|temos|você",
    ),
    "it": ReferencePatterns(
        definite_articles="il|lo|la|i|gli|le|l",
        modifiers="di|dei|del|dell|della|delle|dello|degli|che|per|tra|in",
        abstract_nouns="risposta|domanda|ragione|motivo|risultato|problema|idea|obiettivo|decisione|misura|cifra|caso",
        third_person_pronouns="lui|lei",
        leading_anaphors="loro|anche|altr[aeio]|poi|second[ao](?= [a-z]{4})|stess[oa]",
        anaphors="quest[aeio](?! (?:mese|settimana|mattina|sera|notte|ore))|ciò|tal[ei]|però|tuttavia|invece(?! di)"
        "|inoltre|infatti|nel frattempo|intanto|ha (?:detto|aggiunto|spiegato|affermato)(?=\\.)",
        attributions="detto|dichiarato|spiegato?|affermato|riferito|secondo",
        speaker_pronouns="io|mi[aeo]|miei|noi|nostr[aeio]|abbiamo|siamo|ho|tu[aoe]|puoi",
    ),
}
LEADING_WORD_COUNT = 4
MIN_UNQUOTED_RATIO = 0.5  # of a sentence's characters
MAX_LEADING_LABEL_COUNT, MAX_LABEL_WORD_COUNT = 3, 4  # lines such as "Politics", and their words
SAMPLE_SENTENCE_COUNT = 30
MAX_PRONOUNS_PER_ATTRIBUTION = 8
MIN_AUTHOR_PRONOUN_COUNT = 4  # with this many speaker pronouns in the sample, they are the author's
# Words up to these IDFs need no introduction, such as "the government" and "Obama".
MAX_FAMILIAR_NOUN_IDF, MAX_FAMILIAR_NAME_IDF = 5.0, 3.5

_QUOTATION_PATTERN = re.compile(r'„[^“”"]*[“”"]?|“[^”"]*[”"]?|"[^"”]*["”]?|«[^»]*»?|»[^«]*«?|‘(?<!\w‘).*?’(?!\w)')
_TERMINATOR_PATTERN = re.compile(r"[.!?]\W*$")
_WORD_PATTERN = re.compile(r"\w+")


@cache
def _compile_patterns(language: str) -> dict[str, re.Pattern[str]]:
    return {name: re.compile(rf"\b(?:{pattern})\b") for name, pattern in REFERENCE_PATTERNS[language]._asdict().items()}


def find_sentence_references(document: Document, position: int) -> SentenceReferences:
    if document.language not in REFERENCE_PATTERNS:
        return SentenceReferences(False, [])
    text, spellings = _get_sentence_text(document, position), document.stem_spellings
    unquoted_text = _QUOTATION_PATTERN.sub(" ", text)
    stem_by_noun = {
        spellings[stem].lower(): stem
        for stem in document.sentences[position].stems
        if stem in document.nouns or (spellings[stem].istitle() and document.stem_frequencies[stem] > 1)
    }
    words = _WORD_PATTERN.findall(unquoted_text)
    names = [word for word in words if (stem := stem_by_noun.get(word.lower())) and not spellings[stem].islower()]
    is_quotation = len(unquoted_text) < MIN_UNQUOTED_RATIO * len(text)
    idf = load_prior_statistics(document.language).compute_idf
    name_stems = (stem_by_noun[name.lower()] for name in names)
    stems = [
        stem
        for stem in name_stems
        if idf(stem) > MAX_FAMILIAR_NAME_IDF and _is_shortened_name(document, position, unquoted_text, stem)
    ]
    needs_previous = (is_quotation and not names) or _has_unresolved_anaphor(document, text, unquoted_text, names)
    for word_index, noun in _iter_definite_nouns(words, stem_by_noun.keys(), document.language):
        stem = stem_by_noun[noun]
        is_abstract = _compile_patterns(document.language)["abstract_nouns"].fullmatch(noun.removesuffix("s"))
        if (word_index < LEADING_WORD_COUNT or is_abstract or idf(stem) > MAX_FAMILIAR_NOUN_IDF) and next(
            document.iter_sentence_indices(stem)
        ) < position:
            stems.append(stem)
        elif is_abstract:
            needs_previous = True
    assumed_stems = [stem for stem in dict.fromkeys(stems) if stem not in document.title_stems]
    return SentenceReferences(needs_previous and _has_prose_before(document, position), assumed_stems)


def is_report(document: Document) -> bool:
    """Returns whether `document` attributes statements and has few speaker pronouns, unlike an essay or a guide."""
    if document.language not in REFERENCE_PATTERNS:
        return True
    attribution_count, pronoun_count = _count_attributions_and_pronouns(_get_text_sample(document), document.language)
    return attribution_count >= max(pronoun_count / MAX_PRONOUNS_PER_ATTRIBUTION, 1)


def _get_text_sample(document: Document) -> str:
    return document.text[: document.sentences[:SAMPLE_SENTENCE_COUNT][-1].end]


@lru_cache(maxsize=1)
def _count_attributions_and_pronouns(text: str, language: str) -> tuple[int, int]:
    """Counts the attributions and the speaker pronouns in `text`, outside quotations."""
    unquoted_text = "\n".join(_QUOTATION_PATTERN.sub(" ", line) for line in text.lower().split("\n"))
    patterns = _compile_patterns(language)
    attribution_count = len(patterns["attributions"].findall(unquoted_text))
    pronoun_count = len(patterns["speaker_pronouns"].findall(unquoted_text))
    return attribution_count, pronoun_count


def has_unattributed_speech(document: Document, position: int) -> bool:
    """Returns whether the sentence has a speaker who is neither named in it nor the article's author."""
    unquoted_text = _QUOTATION_PATTERN.sub(" ", _get_sentence_text(document, position))
    if not _WORD_PATTERN.search(unquoted_text):
        return True
    if document.language not in REFERENCE_PATTERNS or position == 0:
        return False
    pronoun_match = _compile_patterns(document.language)["speaker_pronouns"].search(unquoted_text.lower())
    return (
        bool(pronoun_match)
        and _count_attributions_and_pronouns(_get_text_sample(document), document.language)[1]
        < MIN_AUTHOR_PRONOUN_COUNT
    )


def _get_sentence_text(document: Document, position: int) -> str:
    sentence = document.sentences[position]
    return document.text[sentence.start : sentence.end]


def _has_prose_before(document: Document, position: int) -> bool:
    """Returns whether prose precedes `position`. After only labels, a reference is to the headline."""
    return position > MAX_LEADING_LABEL_COUNT or any(
        sentence.word_count > MAX_LABEL_WORD_COUNT
        and sentence.stems != document.title_stems
        and _TERMINATOR_PATTERN.search(_get_sentence_text(document, index))
        for index, sentence in enumerate(document.sentences[:position])
    )


def _has_unresolved_anaphor(document: Document, text: str, unquoted_text: str, names: list[str]) -> bool:
    """Returns whether `text` has a pronoun, a demonstrative or a connective with no antecedent in the sentence."""
    patterns, lowercase_text = _compile_patterns(document.language), unquoted_text.lower()
    pronoun_match = patterns["third_person_pronouns"].search(lowercase_text)
    return bool(
        classify_opener(text, document.language) in (ANAPHOR_OPENER, CONNECTIVE_OPENER)
        or patterns["leading_anaphors"].search(" ".join(lowercase_text.split()[:LEADING_WORD_COUNT]))
        or patterns["anaphors"].search(lowercase_text)
        or (pronoun_match and not any(name in unquoted_text[: pronoun_match.start()] for name in names))
    )


def _is_shortened_name(document: Document, position: int, text: str, stem: str) -> bool:
    """Returns whether `stem` abbreviates a name that an earlier sentence gave in full: "Marsh", or "WHO"."""
    name, first_position = document.stem_spellings[stem], next(document.iter_sentence_indices(stem))
    if first_position >= position:
        return False
    if name.isupper():
        return f"({name})" not in text
    previous_word = _find_previous_word(_get_sentence_text(document, first_position), name)
    return (
        previous_word.istitle()
        and previous_word != _find_previous_word(text, name)
        and not _is_followed_by_capital(text, name)
    )


def _find_previous_word(text: str, word: str) -> str:
    """Returns the alphabetic word before `word` in `text`, or "".

    A first word of up to three letters is ignored, because it is capitalised whether or not it is a name.
    """
    preceding_words = text.partition(word)[0].split()
    return (
        preceding_words[-1]
        if preceding_words
        and preceding_words[-1].isalpha()
        and (len(preceding_words) > 1 or len(preceding_words[0]) > 3)
        else ""
    )


def _is_followed_by_capital(text: str, word: str) -> bool:
    following_text = text.partition(word)[2]
    return following_text[:1] == " " and following_text[1:2].isupper()


def _iter_definite_nouns(words: list[str], nouns: Set[str], language: str) -> Iterator[tuple[int, str]]:
    """Yields the word index and head noun of each definite phrase without a modifier, such as "the plan"."""
    patterns, lowercase_words = REFERENCE_PATTERNS[language], [*map(str.lower, words), "", ""]
    definite_articles, modifiers = patterns.definite_articles.split("|"), patterns.modifiers.split("|")
    for word_index in (word_index for word_index, word in enumerate(lowercase_words) if word in definite_articles):
        head_index = word_index + 1 if lowercase_words[word_index + 1] in nouns else word_index + 2
        while lowercase_words[head_index] in nouns and lowercase_words[head_index + 1] in nouns:
            head_index += 1
        is_name = any(word[0].isupper() for word in words[word_index + 1 + (language == "de") : head_index + 1])
        if lowercase_words[head_index] in nouns and not is_name and lowercase_words[head_index + 1] not in modifiers:
            yield word_index, lowercase_words[head_index]
