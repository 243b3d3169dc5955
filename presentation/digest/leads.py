"""Detects articles that should not lead a story if a straight news report is available."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from db.digests.digest_candidates import CandidateArticle
from db.reading.visible_articles import ArticleListItem
from nlp.phrase_matching import compile_phrase

_SECTION_PATH_PATTERN = re.compile(
    r"""(?:^|[/.-])(?:
        live-?(?:blog|updates?|news|ticker) | newsblog | as-it-happened | en-direct[oa]? | ao-vivo
    )(?:[/.-]|$)
    | /(?:
        live | diretta | direct[o]? | opinions? | opiniao | opinioni | commentisfree | comment | columnists? | columns?
        | editorials? | editoriali? | op-ed | meinung | kommentare? | idees | tribunes? | tribuna | colunas
    )/""",
    re.VERBOSE,
)
_LABEL_PATTERN = (
    r"live(?: blog| updates?| coverage)?|live-?ticker|liveblog|en direct[o]?|en vivo|ao vivo|diretta|opinion|opinión"
    r"|opinião|op-ed|editorial|editoriale|comment|commentary|column|analysis|analyse|análisis|análise|analisi|kommentar"
    r"|meinung|kolumne|tribune|chronique|commento"
)
_LABELLED_TITLE_PATTERN = re.compile(
    rf"^\W*(?:{_LABEL_PATTERN})\s*[:|.–—+-]\s|\s[|–—-]\s*(?:{_LABEL_PATTERN})\W*$"
    r"|\blive(?: updates?| blog|:)|as it happened|^\+\+",
    re.IGNORECASE,
)


def detect_poor_leads(story_articles: Sequence[CandidateArticle | ArticleListItem]) -> list[bool]:
    """Returns, for each article, whether it is a live blog or opinion piece, or its headline lacks the subject."""
    if len(story_articles) == 1:
        return [False]
    title_stems = [set(compile_phrase(article.title, article.language).keys) for article in story_articles]
    flags = []
    for index, article in enumerate(story_articles):
        # The subject is the stems that headlines share. Identifying an outlier requires at least three headlines.
        peer_stems = [
            title_stems[other_index]
            for other_index, other in enumerate(story_articles[:20])
            if other_index != index and other.language == article.language
        ]
        has_no_subject = len(title_stems[index]) < 2 or (
            len(peer_stems) > 1 and all(map(title_stems[index].isdisjoint, peer_stems))
        )
        label_match = _LABELLED_TITLE_PATTERN.search(article.title) or _SECTION_PATH_PATTERN.search(
            urlsplit(article.url or "").path.lower()
        )
        flags.append(has_no_subject or bool(label_match))
    return flags
