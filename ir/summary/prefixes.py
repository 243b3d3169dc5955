"""Strips bullets, labels and datelines from the start of a sentence."""

import re

_DASH_PATTERN = r"(?:--?|[–—])"
_LOCATION_PATTERN = r"(?:[A-ZÀ-Ý][\w.'’/-]*,? (?:\d+ )?){0,5}"
_DATE_PATTERN = r"\d{1,2}\.? (?:de )?\w{3,10}\.?"  # 4 mars
_NO_VERDICT_LOOKAHEAD = r"(?!(?i:claim|false|myth|opinion|satire))"
_UPPERCASE_DATELINE_PATTERN = (
    rf"{_NO_VERDICT_LOOKAHEAD}[A-ZÀ-Ý]{{3}}[A-ZÀ-Ý./ ]{{0,20}}(?:, (?:[A-Z][\w. ]{{1,20}}|{_DATE_PATTERN})){{0,2}}"
)
_TOWN_AND_STATE_PATTERN = r"(?:[A-Z][a-z.]+ ){0,2}[A-Z][a-z]+, [A-Z][A-Za-z.]{1,12}"
_TOWN_LIST_PATTERN = rf"{_NO_VERDICT_LOOKAHEAD}[A-ZÀ-Ý][a-zà-ÿ]{{3,}}(?:/[A-ZÀ-Ý][a-zà-ÿ]+)*"
_AGENCY_PATTERN = (
    r"\((?:AFP|ANSA|AP|APA|Bloomberg|CNN(?: \w+)?|dpa(?:[/-]\w+)?|EFE|Europa Press|Lusa|ots|Reuters|UPI|Xinhua)\)"
)
_SENTENCE_START_LOOKAHEAD = r"(?=[A-ZÀ-Ý0-9\"“'‘«„¿])"
_NO_SECOND_DASH_LOOKAHEAD = r"(?!.*(?:[–—]| --? ))"  # two dashes enclose a parenthetical, not a dateline

_PREFIX_PATTERN = re.compile(
    "|".join(
        [
            r"[-–•*·▪►▶→✓✔] +(?=\S)",
            r"(?:arXiv:\S+ Announce Type: \S+\s+)?(?:Abstract|Summary): +(?=\S)",
            # Only at the start of the text: elsewhere this is a speaker label in an interview.
            rf"^{_UPPERCASE_DATELINE_PATTERN}: +{_SENTENCE_START_LOOKAHEAD}",
            # LONDON, March 4 (Reuters) -
            rf"{_LOCATION_PATTERN}(?:(?<=\d )\w{{3,10}}\.? )?{_AGENCY_PATTERN}"
            rf" *(?:\.?{_DASH_PATTERN} *)?{_SENTENCE_START_LOOKAHEAD}",
            # AUSTIN, Texas (KXAN) —
            rf"(?:{_UPPERCASE_DATELINE_PATTERN} )?\([A-Z][\w.& ]+\) ?{_DASH_PATTERN} *{_SENTENCE_START_LOOKAHEAD}",
            # Dekalb, Ill. —
            rf"(?:{_UPPERCASE_DATELINE_PATTERN}|{_TOWN_AND_STATE_PATTERN}|{_TOWN_LIST_PATTERN})"
            rf"(?: |\.)(?:{_DASH_PATTERN}|·) +{_SENTENCE_START_LOOKAHEAD}{_NO_SECOND_DASH_LOOKAHEAD}",
        ]
    )
)


def skip_sentence_prefix(text: str, start: int, end: int) -> int:
    """Returns the offset at which the sentence starts, after any bullet or dateline."""
    prefix = _PREFIX_PATTERN.match(text, start, end)
    return prefix.end() if prefix else start
