"""Classifies a sentence's first words, which show whether it depends on the previous sentence."""

import re
from functools import cache

# Words that refer to an antecedent.
ANAPHOR_PATTERNS = {
    "en": "he|she|they|it|his|her|their|its|both(?! [A-Z]\\w+ and)|neither|the (?:two|pair|latter)"
    "|the (?:first|second|third|former)(?=,| is| was)"
    "|(?:(?:after|all|at|despite|for|in|with) )?(?:this(?! (?:year|month|week|season))|that|these|those|such)",
    "de": "er|sie|ihr|ihre|sein|seine|dies|diese[mnrs]?|das (?:ist|sei|war|hat)|beide|dort"
    "|da(?:bei|mit|zu|für|von|rauf)",
    "fr": "ils?|elles?|ce|cet|cette|ces|cela|ça|c(?=['’])|celui|celle|ceux|son|sa|ses|leurs?|selon (?:lui|elle|eux)",
    "es": "(?:dijo|añadió|agregó|explicó|señaló|indicó|afirmó|aseguró|destacó) que"
    "|él|ella|ellos|ellas|est[aeo]s?|es[aeo]s?|sus?|ambos|allí",
    "pt": "(?:disse|afirmou|acrescentou|explicou|referiu) que"
    "|el[ae]s?|est[ae]s?|ess[ae]s?|iss?o|isto|seus?|suas?|ambos|segundo el[ae]",
    "it": "ha (?:detto|aggiunto|spiegato|affermato) che|lui|lei|loro|ess[aeio]|quest[aeio]|quell[aeio]|ciò|entrambi",
}
# Words that continue or contrast with the previous sentence.
CONNECTIVE_PATTERNS = {
    "en": "and|but|or|so|yet|however|also|still|instead|then|meanwhile|moreover|furthermore|nevertheless|nonetheless"
    "|therefore|thus|indeed|plus|besides|otherwise|likewise|similarly|additionally|another|others?|because|which"
    "|in (?:addition|fact|contrast|other words|response)|for (?:example|instance)|as a result|on the other hand"
    "|if (?:so|not)|no wonder|of course|after all|even so|in (?:short|turn|the end)|first(?:ly|(?=,))"
    "|second(?:ly)?|third|finally|now"
    "|not (?:only|at|that)|nor|yes|no(?=,)|well(?=,)|again|even|rather|later|next|further|the (?:good|bad) news",
    "de": "und|aber|oder|doch|denn|auch|zudem|außerdem|allerdings|dennoch|trotzdem|deshalb|daher|dann|so",
    "fr": "et|mais|ou|or|donc|car|puis|ainsi|cependant|toutefois|pourtant|néanmoins|enfin|par ailleurs|de plus"
    "|en (?:outre|revanche|effet)",
    "es": "y|pero|además|también|asimismo|así|entonces|sin embargo|no obstante|por (?:eso|ello|otro lado|su parte)",
    "pt": "e|mas|porém|contudo|também|assim|então|além disso|no entanto|por (?:isso|outro lado)",
    "it": "e|ma|però|tuttavia|inoltre|anche|quindi|infatti|invece|poi|così",
}
FIRST_PERSON_PATTERNS = {
    "en": "i|we|you|my|our|your|let",
    "de": "ich|wir|du|meine?|unsere?",
    "fr": "je|j(?=['’])|nous|vous|on",
    "es": "yo|nosotros",
    "pt": "eu|nós|você",
    "it": "io|noi",
}
ANAPHOR_OPENER, CONNECTIVE_OPENER, FIRST_PERSON_OPENER = 1, 2, 3


@cache
def _compile_opener_pattern(language: str) -> re.Pattern[str]:
    groups = "|".join(
        f"({patterns.get(language, '(?!)')})"
        for patterns in (ANAPHOR_PATTERNS, CONNECTIVE_PATTERNS, FIRST_PERSON_PATTERNS)
    )
    return re.compile(rf"\W{{0,3}}(?:{groups})\b(?![-.])", re.IGNORECASE)


def classify_opener(sentence: str, language: str) -> int | None:
    """Returns ANAPHOR_OPENER, CONNECTIVE_OPENER, FIRST_PERSON_OPENER or None."""
    match = _compile_opener_pattern(language).match(sentence)
    return match.lastindex if match else None
