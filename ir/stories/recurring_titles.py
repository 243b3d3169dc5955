"""Recognises recurring titles, such as daily briefings and release notes, which look alike but share no event."""

import re
from datetime import timedelta
from functools import lru_cache

from db.analysis.analysis_records import StoryArticle
from ir.stories.fingerprint import hash_stem

MIN_FULL_TEXT_WORD_COUNT = 50  # a shorter text is a teaser or a notice
MIN_ISSUE_INTERVAL = timedelta(hours=12)
NON_EVENT_KINDS = ("paper", "release", "episode", "video", "picture")  # the kinds of item that report no event

# Words that mark a periodical, in English and the other languages that have a tagger.
_PERIODICAL_PATTERN = re.compile(
    r"\b(?:briefing|newsletter|round-?up|digest|bulletin|recap|playbook|podcast|episode|edition|daily|weekly|morning"
    r"|evening|headlines|überblick|morgenlage|matinale|récap|resumen|boletín|resumo|boletim|rassegna)\b"
)
_DATE_PATTERN = re.compile(
    r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?"
    r"|aug(?:ust)?|sept?(?:ember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
    r"|(?:mon|diens|donners|frei|sams|sonn)tag|mittwoch|(?:lun|mar|mercre|jeu|vendre|same)di|dimanche"
    r"|lunes|martes|miércoles|jueves|viernes|s[aá]ba[dt]o|domingo|\w+-feira|(?:lune|marte|mercole|giove|vener)dì)\b"
    r"|\w*\d\w*"
)
_VERSION_PATTERN = re.compile(r"\d+\.\d+\.\d+|(?<=\bv)\d+\.\d+")
_LABEL_PATTERN = re.compile(r"(.{2,40}?)(?::\s|：|\s[|–—-]\s)")
# Stems that name a format or a date, not an event.
_FORMULAIC_STEMS = frozenset(
    """
    brief newslett roundup round digest bulletin recap podcast episod edit daili week month morn evening night today
    headlin news top stori link read open thread issu post untitl live quiz crossword photo video
    releas version changelog chang note updat patch hotfix fix bug bugfix improv minor mainten schedul stabl beta alpha
    rc build preview announc avail new latest
    monday tuesday wednesday thursday friday saturday sunday januari februari march april may june juli august septemb
    octob novemb decemb jan feb mar apr jun jul aug sep sept oct nov dec
    """.split()  # noqa: SIM905
)


def extract_subject_stems(article: StoryArticle) -> set[str]:
    """Returns the title stems that could name an event. "Morning briefing" and "v2.1.0" have none."""
    return {
        stem
        for stem in article.fingerprint.title_stems
        if stem not in _FORMULAIC_STEMS and not any(map(str.isdigit, stem))
    }


def has_shared_subject(article: StoryArticle, other: StoryArticle) -> bool:
    """Returns whether one title's subject stems are among the other's keywords: one, or two if evidence is weak."""
    subject_stems, other_subject_stems = extract_subject_stems(article), extract_subject_stems(other)
    versions = [set(_VERSION_PATTERN.findall(member.fingerprint.title.lower())) for member in (article, other)]
    if not (subject_stems and other_subject_stems) or (all(versions) and versions[0].isdisjoint(versions[1])):
        return False
    is_weak_evidence = (
        is_same_source(article, other)
        or min(article.fingerprint.word_count, other.fingerprint.word_count) < MIN_FULL_TEXT_WORD_COUNT
        # Shared sentences may be paywall text.
        or len(set(article.fingerprint.sentence_hashes).intersection(other.fingerprint.sentence_hashes)) > 1
    )
    if article.fingerprint.language != other.fingerprint.language:  # only entities can match across languages
        return (
            not is_weak_evidence
            or len(article.fingerprint.entity_weights.keys() & other.fingerprint.entity_weights.keys()) >= 2
        )
    if _has_different_entities(article, other) and _has_different_entities(other, article):
        return False
    shared_count = max(
        len(subject_stems & other.fingerprint.keywords.keys()),
        len(other_subject_stems & article.fingerprint.keywords.keys()),
    )
    return shared_count >= (2 if is_weak_evidence else 1)


def _has_different_entities(article: StoryArticle, other: StoryArticle) -> bool:
    """Returns whether `other` lacks most title entities of `article`, as with reports of two sports matches."""
    other_vocabulary = set(other.fingerprint.stem_hashes)
    missing_count = sum(hash_stem(stem) not in other_vocabulary for stem in article.fingerprint.title_entities)
    return missing_count > len(article.fingerprint.title_entities) / 2


def is_same_source(article: StoryArticle, other: StoryArticle) -> bool:
    return article.source is not None and article.source == other.source


def is_same_series(article: StoryArticle, other: StoryArticle) -> bool:
    """Returns whether both titles come from one feed and share a template, which makes their similarity spurious."""
    return is_same_source(article, other) and bool(
        _extract_title_templates(article.fingerprint.title) & _extract_title_templates(other.fingerprint.title)
    )


def is_separate_issue(article: StoryArticle, other: StoryArticle) -> bool:
    """Returns whether they are two issues of one periodical, which are never clustered even if they share an event."""
    if not is_same_source(article, other) or abs(article.published - other.published) < MIN_ISSUE_INTERVAL:
        return False
    shared_templates = _extract_title_templates(article.fingerprint.title) & _extract_title_templates(
        other.fingerprint.title
    )
    return any(template_type != "label" for template_type, _ in shared_templates)


def is_separate_publication(article: StoryArticle, other: StoryArticle) -> bool:
    """Returns whether they are distinct works, however similar: two papers, or two episodes or releases of one feed."""
    if (
        article.kind != other.kind
        or article.kind not in NON_EVENT_KINDS
        or article.fingerprint.title == other.fingerprint.title
    ):
        return False
    return article.kind == "paper" or is_same_source(article, other)


@lru_cache(maxsize=2048)
def _extract_title_templates(title: str) -> frozenset[tuple[str, str]]:
    if not title:
        return frozenset()
    title = title.lower()
    templates = {("shape", " ".join(re.findall(r"\w+", _DATE_PATTERN.sub("", title))))}
    templates.update(("periodical", word) for word in _PERIODICAL_PATTERN.findall(title))
    if label := _LABEL_PATTERN.match(title):
        templates.add(("label", _DATE_PATTERN.sub("", label[1])))
    return frozenset(templates)
