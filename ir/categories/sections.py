"""Extracts the publisher's section for an article from its URL and tags."""

import re
from collections.abc import Iterable, Sequence

# Only words that unambiguously name the section when they are a whole tag or path segment.
_SECTION_WORDS = {
    "business": "economy economics finance markets money companies wirtschaft finanzen economie économie economia "
    "economía negocios negócios finanza mercados bourse biznes ekonomi",
    "crime": "kriminalität blaulicht sucesos misdaad",
    "entertainment": "culture arts film films movies music tv television celebrity showbiz kultur unterhaltung kino "
    "musik cinema cinéma musique cultura musica música spettacoli entretenimiento entretenimento cultuur",
    "health": "medicine wellness gesundheit medizin sante santé salud saude saúde salute gezondheid zdrowie",
    "lifestyle": "travel food recipes fashion beauty reise reisen rezepte mode voyage voyages cuisine viajes moda "
    "gastronomia gastronomía viagem viaggi cucina",
    "politics": "elections election politik politique politica política politiek polityka",
    "science": "environment climate wissen wissenschaft sciences ciencia ciência scienza scienze wetenschap nauka",
    "sports": "sport football soccer cricket tennis golf rugby nba nfl mlb nhl formula1 fussball fußball deportes "
    "futbol fútbol esporte esportes desporto futebol calcio voetbal",
    "technology": "tech gadgets technik technologie netzwelt tecnologia tecnología teknik",
    "world": "international ausland monde internacional mundo mondo esteri buitenland",
}
_CATEGORY_BY_WORD = {word: category for category, words in _SECTION_WORDS.items() for word in words.split()}
_URL_PATTERN = re.compile(r"https?://(?:([^./]+)\.(?=[^./]+\.))?[^/?#]*([^?#]*)")


def extract_section_categories(url: str | None, tags: Iterable[str], category_names: Sequence[str]) -> set[str]:
    """Returns those of `category_names` that `tags`, or the subdomain or a path segment of `url`, map to."""
    words = [tag.lower().strip() for tag in tags]
    if url_match := _URL_PATTERN.match((url or "").lower()):
        words += [url_match[1] or "", *url_match[2].rstrip("/").split("/")[:-1]]  # the last segment is the slug
    words = [word.removesuffix("-news").replace("-", " ") for word in words]
    return {word if word in category_names else _CATEGORY_BY_WORD.get(word, "") for word in words}.intersection(
        category_names
    )
