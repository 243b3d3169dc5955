"""Penalises sentences that read badly in a summary, which ROUGE cannot detect."""

import re

from db.text.document_records import Document
from ir.summary.scoring.boilerplate import PHOTO_CREDIT_PATTERN, is_boilerplate_sentence, is_metadiscourse
from ir.summary.scoring.references import has_unattributed_speech
from ir.summary.scoring.sentence_openers import ANAPHOR_OPENER, CONNECTIVE_OPENER, classify_opener
from ir.summary.selection import compute_dice_similarity

# Penalties are in the learned model's unit: points of ROUGE.
UNUSABLE_PENALTY = 100.0  # such a sentence is selected only if the article has no other
INCOMPLETE_PENALTY = 15.0
STYLE_PENALTY = 4.0
MISSING_WORD_PENALTY = 0.7

MIN_UNTERMINATED_WORD_COUNT = 7  # a shorter line without a full stop is a heading or a label
MIN_STANDALONE_WORD_COUNT = 11  # a shorter sentence is unlikely to be self-contained
PROSE_WORD_COUNT_THRESHOLD = 20  # a line of this length is a sentence even without a full stop
MAX_READABLE_WORD_COUNT = 55  # a longer sentence is hard to skim
HEADLINE_SIMILARITY_THRESHOLD = 0.75
MIN_LEDE_WORD_COUNT = 4  # a shorter line is a dateline or a timestamp
MAX_PREAMBLE_SENTENCE_COUNT = 10

_TERMINATOR_PATTERN = re.compile(r"""[.!?。！？؟।။։۔።][\s"'”’»«“」』)\]]*$""")
_ELLIPSIS_OR_COLON_PATTERN = re.compile(r"(?:\.\.\.|…|:)\W*$")
# A single quotation mark that is never closed, or the handle or hashtag of an embedded post.
_OPEN_QUOTE_OR_POST_PATTERN = re.compile(r"(?<!\S)(?:['‘](?=[A-Z])(?!.*['’](?!\w))|[@#][A-Za-z])")
_CLAIM_LABEL_PATTERN = re.compile(
    r"(?:the )?(?:claim|myth|rumou?r|behauptung|affirmation|afirmación|alegação|affermazione):?"
)
_SUFFIX_LENGTH = 8  # trailing characters that are searched for a terminator, an ellipsis or a colon


def find_lede_position(document: Document) -> int:
    """Returns the index of the first body sentence, after any headline, byline and caption."""
    for position, sentence in enumerate(document.sentences[:MAX_PREAMBLE_SENTENCE_COUNT]):
        if 3 * sentence.start > len(document.text):
            break
        is_prose = (
            sentence.word_count >= MIN_LEDE_WORD_COUNT
            and compute_readability_penalty(document, position) < INCOMPLETE_PENALTY
        )
        if is_prose and not _is_pull_quote(document, position):
            return position
    return 0


def _is_pull_quote(document: Document, position: int) -> bool:
    """Returns whether the sentence is a pull quote: it refers back, and the next paragraph has more title stems."""
    sentence, *next_sentences = document.sentences[position : position + 2]
    text, title_stems = document.text[sentence.start : sentence.end], set(document.title_stems)
    return any(
        len(title_stems.intersection(next_sentence.stems)) > 2 * len(title_stems.intersection(sentence.stems))
        and next_sentence.paragraph_index != sentence.paragraph_index
        and (classify_opener(text, document.language) in (ANAPHOR_OPENER, CONNECTIVE_OPENER) or ", however," in text)
        for next_sentence in next_sentences
    )


def compute_readability_penalty(document: Document, position: int) -> float:
    sentence = document.sentences[position]
    text = document.text[sentence.start : sentence.end]
    lowercase_text = text.lower()
    if (
        not sentence.stems
        or is_boilerplate_sentence(lowercase_text)
        or _has_photo_credit(document, position)
        or _is_fact_check_claim(document, position)
        or sentence.stems == document.title_stems
        or (sentence.word_count < MIN_STANDALONE_WORD_COUNT and text.istitle())
    ):
        return UNUSABLE_PENALTY
    is_terminated = bool(_TERMINATOR_PATTERN.search(text[-_SUFFIX_LENGTH:]))
    if _ELLIPSIS_OR_COLON_PATTERN.search(text[-_SUFFIX_LENGTH:]) or (
        not is_terminated and sentence.word_count < PROSE_WORD_COUNT_THRESHOLD
    ):
        is_headline = (
            compute_dice_similarity(set(sentence.stems), set(document.title_stems)) >= HEADLINE_SIMILARITY_THRESHOLD
        )
        return (
            UNUSABLE_PENALTY if is_headline or sentence.word_count < MIN_UNTERMINATED_WORD_COUNT else INCOMPLETE_PENALTY
        )
    first_word = text.partition(" ")[0]
    is_incomplete = (
        (first_word.isalpha() and first_word.islower())  # the rest of a sentence that was split wrongly
        or sum(map(text.count, '"“”„«»「」')) % 2  # a quotation begins or ends elsewhere
        or _OPEN_QUOTE_OR_POST_PATTERN.search(text)
        or has_unattributed_speech(document, position)
        or is_metadiscourse(lowercase_text)
    )
    is_question = text.endswith(("?", "？"))  # counts double: a summary may end before the answer
    style_violations = [
        not is_terminated,
        2 * is_question,
        text.endswith(("!", "！")),
        sentence.word_count > MAX_READABLE_WORD_COUNT,
    ]
    return (
        INCOMPLETE_PENALTY * bool(is_incomplete)
        + STYLE_PENALTY * sum(style_violations)
        + MISSING_WORD_PENALTY * max(0, MIN_STANDALONE_WORD_COUNT - sentence.word_count)
    )


def _has_photo_credit(document: Document, position: int) -> bool:
    """Returns whether a photo credit follows the sentence in its paragraph, which makes it a caption."""
    paragraph = document.sentences[position].paragraph_index
    return any(
        next_sentence.paragraph_index == paragraph
        and next_sentence.word_count < MIN_STANDALONE_WORD_COUNT
        and PHOTO_CREDIT_PATTERN.match(document.text[next_sentence.start : next_sentence.end].lower())
        for next_sentence in document.sentences[position + 1 : position + 2]
    )


def _is_fact_check_claim(document: Document, position: int) -> bool:
    """Returns whether the sentence follows a label such as "Claim:". Without the label, it would read as fact."""
    return any(
        _CLAIM_LABEL_PATTERN.fullmatch(document.text[previous_sentence.start : previous_sentence.end].lower())
        for previous_sentence in document.sentences[max(0, position - 1) : position]
    )
