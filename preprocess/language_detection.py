"""Detects an article's language."""

from functools import cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from nlp.language_tags import UNKNOWN_LANGUAGE, extract_language_code

LANGUAGE_SAMPLE_LENGTH = 200  # characters from each of the title, the text's start and its middle

# Added to the log-likelihood. The priors dominate for a headline or a teaser, but a paragraph outweighs them.
FEED_LANGUAGE_LOG_PRIOR = 14
LANGUAGE_LOG_PRIORS = {"en": 10, "de": 4, "es": 4, "fr": 4, "it": 4, "pt": 4, "ru": 4}


def detect_language(title: str, text: str, feed_language: str | None = None) -> str:
    middle_offset = max(LANGUAGE_SAMPLE_LENGTH, len(text) // 2)
    middle_sample = text[middle_offset : middle_offset + LANGUAGE_SAMPLE_LENGTH]
    sample = f"{title[:LANGUAGE_SAMPLE_LENGTH]} {text[:LANGUAGE_SAMPLE_LENGTH]}{middle_sample}".lower()
    expected_language = extract_language_code(feed_language)
    if not any(map(str.isalpha, sample)):
        return expected_language or UNKNOWN_LANGUAGE
    log_priors = LANGUAGE_LOG_PRIORS | ({expected_language: FEED_LANGUAGE_LOG_PRIOR} if expected_language else {})
    log_likelihoods = _compute_log_likelihoods(sample)
    for language in log_priors.keys() & log_likelihoods.keys():
        log_likelihoods[language] += log_priors[language]
    return extract_language_code(max(log_likelihoods, key=log_likelihoods.__getitem__)) or UNKNOWN_LANGUAGE


def _compute_log_likelihoods(sample: str) -> dict[str, float]:
    """Returns each language's log-likelihood. Unlike `LanguageIdentifier.rank`, it skips thousands of zero features."""
    identifier = _load_identifier()
    feature_counts = identifier.instance2fv(sample)
    (nonzero_indices,) = feature_counts.nonzero()
    log_likelihoods = feature_counts[nonzero_indices] @ identifier.nb_ptc[nonzero_indices] + identifier.nb_pc
    return dict(zip(identifier.nb_classes, log_likelihoods.tolist(), strict=True))


@cache
def _load_identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_pickled_model(MODEL_FILE)
