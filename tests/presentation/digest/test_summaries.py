from db.analysis.summary_sentences import SummarySentence
from nlp.phrase_matching import PhraseMatcher
from presentation.digest.personal_summary import build_personal_summary
from presentation.i18n.formatting import join_sentences


def build_sentence(index, text, **references):
    stems = text.lower().rstrip(".").split()
    return SummarySentence(text=text, start=100 * index, end=100 * index + 99, score=0.5, stems=stems, **references)


def test_topic_boost_does_not_select_a_sentence_without_its_context():
    leading_sentences = [build_sentence(0, "A bridge closed."), build_sentence(1, "Ada Marsh spoke.")]

    def select_second_sentence(last_sentence):
        return build_personal_summary([*leading_sentences, last_sentence], 2, PhraseMatcher(["ferries"]), "en", {})[1]

    assert select_second_sentence(build_sentence(2, "Ferries will run.")) == "Ferries will run."
    assert select_second_sentence(build_sentence(2, "She wants ferries.", after=199)) == "Ada Marsh spoke."
    assert select_second_sentence(build_sentence(2, "Marsh wants ferries.", assumes=["marsh"])) == "Ada Marsh spoke."


def test_unpunctuated_sentences_are_joined_with_a_separator():
    assert join_sentences(["Close idle connections", "Fix a typo"]) == "Close idle connections · Fix a typo"
    assert join_sentences(["“It closed.”", "Ferries run."]) == "“It closed.” Ferries run."
    assert join_sentences([]) == ""
