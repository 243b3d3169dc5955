"""Fails if a release of PyStemmer changes stems or search tokens.

Both are stored, so such a release needs a migration before the expected values are updated. They are the output of
PyStemmer 3.1.0 and 3.2.1.
"""

import pytest

from nlp.search_tokens import SEARCH_STEMMER_LANGUAGES, build_search_tokens
from nlp.stemming import SNOWBALL_ALGORITHMS, get_stem_cache

INFLECTED_WORDS = {
    "ar": "الحكومات يكتبون والمدارس للطلاب",
    "ca": "eleccions governants treballaven ràpidament",
    "cs": "vládami volbách městech pracovali",
    "da": "regeringerne valgene arbejdede hurtigste",
    "de": "Regierungen Häusern Lehrerinnen arbeitete Ergebnisse",
    "el": "κυβερνήσεις εκλογών εργάζονται μεγαλύτερος",
    "en": "elections running studies generously universities",
    "es": "elecciones gobiernos trabajaban rápidamente",
    "fi": "hallituksen vaaleissa kaupungeista taloihin",
    "fr": "élections gouvernements travaillaient journaux",
    "hi": "सरकारों लड़कियाँ चुनावों खेलता",
    "hu": "kormányok választásokon városban házakat",
    "id": "pemerintahan pemilihan membacakan bukunya",
    "it": "elezioni governi lavoravano rapidamente",
    "lt": "vyriausybės rinkimuose miestams dirbo",
    "nl": "regeringen verkiezingen huizen mogelijkheden gewerkt",
    "no": "regjeringene valgene arbeidet raskeste",
    "pl": "rządami wyborach miastach pracowali",
    "pt": "eleições governos trabalhavam rapidamente",
    "ro": "guvernele alegerilor orașului lucrează",
    "ru": "правительства выборах городами работали",
    "sr": "vladama izborima градовима radili",
    "sv": "regeringarna valen arbetade snabbaste",
    "tr": "hükümetler seçimlerde şehirlerden kitapları",
}
EXPECTED_STEMS = {
    "ar": "حكوم يكتب والمدارس طلاب",
    "da": "regering valg arbejded hurt",
    "de": "regier haus lehr arbeit ergebnis",
    "en": "elect run studi generous universiti",
    "es": "eleccion gobi trabaj rapid",
    "fi": "hallituks vaale kaupung talo",
    "fr": "élect gouvern travaill journal",
    "hu": "kormány választás város ház",
    "it": "elezion govern lavor rapid",
    "nl": "reger verkiez huiz mogelijk gewerkt",
    "no": "regjering valg arbeid raskest",
    "pt": "eleiçõ govern trabalh rapid",
    "ro": "guvern aleger oraș lucr",
    "ru": "правительств выбор город работа",
    "sv": "regering val arbet snabb",
}
EXPECTED_SEARCH_TOKENS = {
    "ar": "حكوم يكتب والمدارس طلاب",
    "ca": "elec govern treball rapid",
    "cs": "vlad volbach mest pracoval",
    "da": "regering valg arbejded hurt",
    "de": "Regier Haus Lehr arbeit Ergebnis",
    "el": "κυβερνησ εκλογ εργαζ μεγαλ",
    "en": "elect run studi generous universiti",
    "es": "eleccion gobi trabaj rapid",
    "fi": "hallituks vaale kaupung talo",
    "fr": "elect gouvern travaill journal",
    "hi": "सरकार लड़क चुनाव खेल",
    "hu": "kormany valasztas varos haz",
    "id": "perintah pilih baca buku",
    "it": "elezion govern lavor rapid",
    "lt": "vyriausyb rinkim miest dirb",
    "nl": "regeer verkies huis molijk werk",
    "no": "regjering valg arbeid raskest",
    "pl": "rzad wybor miast pracow",
    "pt": "eleic govern trabalh rapid",
    "ro": "guvern aleger oras lucreaz",
    "ru": "правительств выбор город работа",
    "sr": "vlad izbor gradov radi",
    "sv": "regering val arbet snabb",
    "tr": "hukumet secim sehir kitap",
}


def test_expected_values_cover_every_stemmed_language():
    assert EXPECTED_STEMS.keys() == SNOWBALL_ALGORITHMS.keys()
    assert EXPECTED_SEARCH_TOKENS.keys() == SEARCH_STEMMER_LANGUAGES


@pytest.mark.parametrize("language", EXPECTED_STEMS)
def test_stored_stems_are_unchanged(language):
    stem_cache = get_stem_cache(language)
    assert [stem_cache[word] for word in INFLECTED_WORDS[language].split()] == EXPECTED_STEMS[language].split()


@pytest.mark.parametrize("language", EXPECTED_SEARCH_TOKENS)
def test_stored_search_tokens_are_unchanged(language):
    assert build_search_tokens(INFLECTED_WORDS[language], language) == f" {EXPECTED_SEARCH_TOKENS[language]} "
