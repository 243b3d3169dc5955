"""The preprocessing pipeline, in the order of Bouras and Tsogkas: language, sentences, nouns, stop words, stems."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import batched, chain, compress, islice

from db.text.document_records import Document, Sentence
from nlp.language_tags import extract_language_code
from nlp.stemming import PUNCTUATION_STEM, get_stem_cache
from nlp.tokenization import tokenize_sentence
from preprocess.key_phrases import TaggedSentence, extract_key_phrases
from preprocess.language_detection import detect_language
from preprocess.noun_tagger import NOUN_TAG, OTHER_TAG, load_tagger
from preprocess.sentence_splitting import SentenceSpan, split_sentences

MAX_PREPROCESSED_TEXT_LENGTH = 100_000  # characters; a longer text is truncated
MAX_PREPROCESSED_TITLE_LENGTH = 1000
MAX_DOCUMENT_SENTENCE_COUNT = 2000


def preprocess_article(
    title: str, text: str, language: str | None = None, *, feed_language: str | None = None
) -> Document:
    """Converts an article to a Document. `language` overrides detection; `feed_language` is only a hint."""
    language = extract_language_code(language) or detect_language(title, text, feed_language)
    spans = list(islice(split_sentences(text[:MAX_PREPROCESSED_TEXT_LENGTH], language), MAX_DOCUMENT_SENTENCE_COUNT))
    if len(text) > MAX_PREPROCESSED_TEXT_LENGTH and len(spans) > 1:
        spans.pop()  # the last sentence is truncated
    tagged_sentences = _tag_sentences(text, spans, language)
    stem_cache = get_stem_cache(language)
    stem_spellings, nouns = _extract_keywords(tagged_sentences)
    document = Document(
        title,
        text,
        language,
        sentences=[
            Sentence(*span, len(stems) - stems.count(PUNCTUATION_STEM), list(filter(None, stems)))
            for span, (_, _, stems) in zip(spans, tagged_sentences, strict=True)
        ],
        title_stems=[
            stem
            for token in tokenize_sentence(title[:MAX_PREPROCESSED_TITLE_LENGTH], language)
            if (stem := stem_cache[token])
        ],
        stem_spellings=stem_spellings,
        nouns=nouns,
        phrases=[],
    )
    document.phrases = extract_key_phrases(document, tagged_sentences)
    return document


def iter_nouns(text: str, language: str) -> Iterator[str]:
    """Yields every noun as written, in order. Yields nothing in a language that has no tagger."""
    for batch in batched(split_sentences(text, language), MAX_DOCUMENT_SENTENCE_COUNT, strict=False):
        for tokens, tags, stems in _tag_sentences(text, batch, language):
            for token, tag, stem in zip(tokens, tags, stems, strict=True):
                if tag == NOUN_TAG and stem is not PUNCTUATION_STEM:
                    yield token


def _tag_sentences(text: str, spans: Sequence[SentenceSpan], language: str) -> list[TaggedSentence]:
    token_lists = [tokenize_sentence(text[span.start : span.end], language) for span in spans]
    tagger = load_tagger(language)
    tag_lists = tagger.tag(token_lists) if tagger else [bytes([OTHER_TAG]) * len(tokens) for tokens in token_lists]
    get_stem = get_stem_cache(language).__getitem__
    return [
        TaggedSentence(tokens, tags, list(map(get_stem, tokens)))
        for tokens, tags in zip(token_lists, tag_lists, strict=True)
    ]


def _extract_keywords(tagged_sentences: Sequence[TaggedSentence]) -> tuple[dict[str, str], set[str]]:
    """Returns each stem's most frequent spelling, and the stems that are tagged as nouns at least half the time."""
    token_stems = list(chain.from_iterable(sentence.stems for sentence in tagged_sentences))
    tokens = list(compress(chain.from_iterable(sentence.tokens for sentence in tagged_sentences), token_stems))
    tags = compress(b"".join(sentence.tags for sentence in tagged_sentences), token_stems)
    stems = list(filter(None, token_stems))
    stem_by_token, frequencies = dict(zip(tokens, stems, strict=True)), Counter(stems)
    spellings = {stem_by_token[token]: token for token, _ in reversed(Counter(tokens).most_common())}
    noun_counts = Counter(compress(stems, map(NOUN_TAG.__eq__, tags)))
    noun_stems = {stem for stem, count in noun_counts.items() if 2 * count >= frequencies[stem]}
    return {stem: spellings[stem] for stem in frequencies}, noun_stems
