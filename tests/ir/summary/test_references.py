import pytest

from ir.summary.scoring.references import find_sentence_references, has_unattributed_speech, is_report
from preprocess.pipeline import preprocess_article

FIRST_SENTENCES = {
    "en": "Mayor Ada Marsh sent a pamphlet to the Harbour Works Board (HWB) on Monday, officials said.",
    "de": "Die Hafenbrücke ist seit Montag für alle Autos gesperrt.",
    "fr": "Le pont du port est fermé depuis lundi à toutes les voitures.",
    "es": "El puente del puerto está cerrado desde el lunes a todos los coches.",
    "pt": "A ponte do porto está fechada desde ontem a todos os carros.",
    "it": "Il ponte del porto è chiuso da lunedì a tutte le auto.",
}


def build_document(language, sentence, title=""):
    """Builds a two-sentence document: the language's entry in FIRST_SENTENCES, then `sentence`."""
    return preprocess_article(title, f"{FIRST_SENTENCES[language]}\n{sentence}", language)


@pytest.mark.parametrize(
    ("language", "sentence"),
    [
        ("en", "In it, the council denied any delay."),
        ("en", "The answer is far from clear."),
        ("en", "Repairs will take six months, she said."),
        ("en", "Drivers have feared these delays for years."),
        ("en", "Ferries will also run at night."),
        ("de", "Die Reparatur dauert sechs Monate, sagte er."),
        ("de", "Fähren sollen deshalb öfter fahren."),
        ("fr", "La pandémie a renforcé cette tendance."),
        ("fr", "La réponse reste incertaine."),
        ("es", "Añadió que las obras durarán seis meses."),
        ("es", "Los vecinos temen esas obras."),
        ("pt", "As obras vão durar seis meses, disse."),
        ("pt", "Os moradores falam disso há anos."),
        ("it", "I lavori dureranno sei mesi, ha aggiunto."),
        ("it", "Nel frattempo partiranno più traghetti."),
    ],
)
def test_anaphoric_sentence_needs_previous_sentence(language, sentence):
    assert find_sentence_references(build_document(language, sentence), 1).needs_previous


@pytest.mark.parametrize(
    ("language", "sentence"),
    [
        ("en", "Ferries will run every ten minutes this week."),
        ("en", "Engineer Tom Reed said that he expects delays."),
        ("en", "“We knew this would happen,” engineer Tom Reed said."),
        ("de", "Fähren fahren in dieser Woche alle zehn Minuten."),
        ("fr", "Des navettes partiront ce mardi toutes les dix minutes."),
        ("es", "Habrá barcos cada diez minutos este martes."),
        ("pt", "Haverá barcos a cada dez minutos nesta semana."),
        ("it", "Partiranno traghetti ogni dieci minuti."),
    ],
)
def test_self_contained_sentence_has_no_references(language, sentence):
    assert find_sentence_references(build_document(language, sentence), 1) == (False, [])


@pytest.mark.parametrize(
    ("sentence", "title", "expected_stems"),
    [
        ("Traders blame Marsh for delays.", "", ["marsh"]),
        ("Traders blame Marsh for delays.", "Marsh under fire", []),
        ("Traders blame Ada Marsh for delays.", "", []),
        ("HWB confirmed a delay.", "", ["hwb"]),
        ("Traders have not read the pamphlet.", "", ["pamphlet"]),
    ],
)
def test_shortened_name_or_definite_noun_is_assumed_stem(sentence, title, expected_stems):
    assert find_sentence_references(build_document("en", sentence, title), 1).assumed_stems == expected_stems


def test_standfirst_may_refer_to_headline():
    document = preprocess_article("Ada Marsh resigns", "Politics\nShe led the town for nine years.", "en")
    assert not find_sentence_references(document, 1).needs_previous


def test_first_person_is_unattributed_speech_in_report_but_not_in_essay():
    first_person_sentence = "We never saw any cracks."
    report = build_document("en", first_person_sentence)
    essay = preprocess_article("", f"I cross my bridge daily, and I love it.\n{first_person_sentence}", "en")
    assert (is_report(report), has_unattributed_speech(report, 1)) == (True, True)
    assert (is_report(essay), has_unattributed_speech(essay, 1)) == (False, False)
