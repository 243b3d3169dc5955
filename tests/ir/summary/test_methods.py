from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from db.analysis.summary_sentences import build_summary, has_required_context
from db.text.term_statistics import load_prior_statistics
from ir.settings import IrSettings
from ir.summary.methods import DEFAULT_SUMMARY_METHOD, SUMMARY_CANDIDATE_COUNT, SUMMARY_METHODS, summarise_document
from preprocess.pipeline import preprocess_article

TITLE = "Harbour bridge closes after cracks are found"
LEDE = "The harbour bridge in Wexbury closed on Monday after inspectors found cracks in two of its steel supports."
BODY = [
    "About 40,000 drivers cross the bridge each day, and the council expects long delays in the town centre.",
    "Repairs to the steel supports will take six months and cost about £12 million, the council said.",
    "Ferries will run every ten minutes between the two sides of the harbour until the bridge reopens.",
    "Shopkeepers on the quay fear that the closure will keep customers away during the summer.",
]


def build_candidates(
    *lines, method=DEFAULT_SUMMARY_METHOD, title=TITLE, language=None, max_count=SUMMARY_CANDIDATE_COUNT, kind="report"
):
    document = preprocess_article(title, "\n".join(lines), language)
    return summarise_document(
        document, load_prior_statistics(document.language), method, max_sentence_count=max_count, kind=kind
    )


def summarise_lines(*lines, length=3, **options):
    return build_summary(build_candidates(*lines, **options), length)


def test_summary_method_setting_lists_every_method():
    field = IrSettings.model_fields["summary_method"]
    assert (set(get_args(field.annotation)), field.default) == (set(SUMMARY_METHODS), DEFAULT_SUMMARY_METHOD)


@pytest.mark.parametrize("method", SUMMARY_METHODS)
class TestEveryMethod:
    def test_returns_whole_sentences_in_document_order(self, method):
        summary = summarise_lines(" ".join([LEDE, *BODY]), method=method)
        assert len(summary) == 3
        assert summary == [sentence for sentence in [LEDE, *BODY] if sentence in summary]

    @pytest.mark.parametrize(("text", "expected"), [("", []), (" \n", []), ("Soon", ["Soon"]), ("It is.", ["It is."])])
    def test_handles_empty_or_very_short_text(self, method, text, expected):
        assert summarise_lines(text, method=method) == expected

    def test_drops_duplicate_sentences(self, method):
        assert len(build_candidates(LEDE, LEDE, LEDE.replace("Monday", "Tuesday"), BODY[0], method=method)) == 2

    def test_handles_very_long_text(self, method):
        book = (
            f"{sentence[:-1]} in chapter{n} part{n} of volume{n} book{n}." for n in range(3000) for sentence in BODY
        )
        assert len(summarise_lines(*book, method=method)) == 3

    def test_handles_japanese(self, method):
        sentences = [
            "政府は月曜日、港の橋を閉鎖すると発表した。",
            "検査で鋼鉄の支柱に亀裂が見つかった。",
            "修理には六か月かかる見通しだ。",
            "市は臨時のフェリーを運航する。",
        ]
        summary = summarise_lines("".join(sentences), title="港の橋を閉鎖", method=method, length=2)
        assert len(summary) == 2
        assert sentences[0] in summary


@given(
    st.lists(
        st.sampled_from([LEDE, *BODY, "He left.", "Photo: A. Lens", "- ", "(AP) - ", "…", "\n"]) | st.text(max_size=9)
    ),
    st.sampled_from(list(SUMMARY_METHODS)),
    st.sampled_from(["en", "fr", "xx"]),
)
def test_candidates_are_verbatim_distinct_and_sorted_by_score(fragments, method, language):
    text = " ".join(fragments)
    candidates = build_candidates(text, method=method, language=language)
    assert bool(candidates) == bool(text.strip())
    for candidate in candidates:
        assert candidate["text"]
        assert candidate["text"].split() == text[candidate["start"] : candidate["end"]].split()
    assert len({candidate["text"] for candidate in candidates}) == len(candidates) <= SUMMARY_CANDIDATE_COUNT
    scores = [1, *(candidate["score"] for candidate in candidates), 0]
    assert scores == sorted(scores, reverse=True)
    assert build_candidates(text, method=method, language=language, max_count=2) == candidates[:2]


def test_lead_method_selects_first_sentences():
    assert summarise_lines(LEDE, *BODY, method="lead") == [LEDE, *BODY[:2]]


@pytest.mark.parametrize(
    "boilerplate",
    [
        TITLE,
        "By Ada Marsh and Tom Reed",
        "The harbour bridge in Wexbury, where inspectors found cracks on Monday. (Photo: Ada Marsh)",
        "FILE PHOTO: Inspectors look at the steel supports of the harbour bridge in Wexbury.",
        "Read more: Why the council closed the harbour bridge in Wexbury.",
        "Sign up for the Wexbury briefing to get news of the harbour bridge each day.",
        "Please consider giving to keep our reports on the harbour bridge in Wexbury free for all.",
        "Coverage of the harbour bridge in Wexbury is brought to you by Quay Steel Supports.",
        "Updated on 4 March at 10:15, after inspectors found more cracks in the harbour bridge.",
        "Inspectors (pictured) look at the steel supports of the harbour bridge in Wexbury.",
        "À ne pas manquer sur notre site : les fissures du pont de Wexbury en images.",
        "Die Hafenbrücke in Wexbury ist seit Montag für alle Autos gesperrt (Archivbild).",
        "Suscríbete para recibir cada día las noticias del puente de Wexbury en tu correo.",
        "Assine para receber todos os dias as notícias da ponte de Wexbury no seu correio.",
        "Iscriviti per ricevere ogni giorno le notizie sul ponte di Wexbury nella tua casella.",
        "Purchases of steel supports made through links earn us a small commission.",
        "I would like to be emailed about the harbour bridge and other news from Wexbury.",
        "Maggiori informazioni su ponte e porto di Wexbury sono nel sito del comune.",
        "Our Standards: The Wexbury Trust Principles.",
    ],
)
def test_default_method_excludes_boilerplate(boilerplate):
    candidate_texts = [candidate["text"] for candidate in build_candidates(boilerplate, LEDE, *BODY, boilerplate)]
    assert candidate_texts[0] == LEDE
    assert set(candidate_texts) == {LEDE, *BODY}


def test_default_method_keeps_lede_that_restates_headline():
    lede = "Cracks were found in the harbour bridge, which closes."
    assert lede in summarise_lines(lede, *BODY, length=1)


@pytest.mark.parametrize(
    "prefix",
    [
        "WEXBURY, March 4 (Reuters) - ",
        "(CNN)",
        "Wexbury (AFP) ",
        "WEXBURY — ",
        "Wexbury, Ill. — ",
        "- ",
        "• ",
        "PARIS, 4 mars (Reuters) - ",
        "München/London – ",
        "Berlin (dpa/bb) - ",
        "Madrid, 3 ene (EFE).- ",
        "(Wexbury News)-",
        "PADANG BESAR, 15 marzo — ",
        "arXiv:2401.01234v1 Announce Type: new Abstract: ",
    ],
)
def test_dateline_or_bullet_is_stripped(prefix):
    assert summarise_lines(prefix + LEDE) == [LEDE]


@pytest.mark.parametrize(
    "sentence",
    [
        "CLAIM: The harbour bridge has closed for good.",
        "The Harbour Trust (HT) - which owns the bridge - declined to pay.",
        "NASA — America's space agency — will inspect the bridge.",
        "Agence France-Presse (AFP) reported the closure first.",
        "FALSE — The bridge has closed for good.",
        "-5 degrees is too cold to weld the bridge.",
    ],
)
def test_text_resembling_dateline_is_not_stripped(sentence):
    assert summarise_lines(sentence) == [sentence]


CONTEXT_DEPENDENT_SENTENCES = [
    "Ada Marsh, who has been mayor since the spring, wrote a letter to traders on the quay.",
    "He added that the cracks in the harbour bridge would close it for six months.",
    "In it, Marsh denied that inspectors had found cracks in the harbour bridge before.",
    "The answer is far from clear for the harbour bridge and its steel supports in Wexbury.",
    "“The harbour bridge and its steel supports are full of cracks, as inspectors found.”",
    "We closed the harbour bridge in Wexbury as soon as inspectors found the cracks.",
    "Inspectors found cracks in the #WexburyBridge steel supports, so it closes, says @HarbourBoard.",
    "Inspectors said of the harbour bridge: 'The steel supports have cracks and Wexbury can't wait.",
]


@given(st.permutations([*BODY, *CONTEXT_DEPENDENT_SENTENCES]))
def test_default_method_has_no_dangling_reference_or_unattributed_speech(body):
    candidates = build_candidates(LEDE, *body)
    assert candidates[0]["text"] == LEDE
    assert all(has_required_context(candidate, candidates[:index]) for index, candidate in enumerate(candidates))
    assert not {candidate["text"] for candidate in candidates} & set(CONTEXT_DEPENDENT_SENTENCES[-4:])


def test_default_method_selects_sentence_that_covers_headline():
    introduction = [
        "Gulls circled over the quay at dawn as fishermen mended their nets in a cold wind.",
        "Fishermen on the quay have mended nets at dawn for as long as anyone can recall.",
        "A baker near the quay sells rolls to the fishermen while gulls wait for the crumbs.",
        "Nets cost twice what fishermen paid ten years ago, according to a chandler on the quay.",
    ]
    assert LEDE in summarise_lines(*introduction, LEDE, length=2)


def test_release_summary_lists_first_changes():
    changes = ["Close idle connections by @ann in https://example.org/pull/61", "Fix a typo in the manual (@bo)"]
    routine_lines = [
        "Bump tides from 1.2 to 1.3",
        "@bo made their first contribution in #63",
        "Full Changelog: v2.9...v3.0",
    ]
    assert summarise_lines("What's Changed", *changes, *routine_lines, title="v3.0", kind="release") == changes
    assert summarise_lines("No content.", title="v3.0", kind="release") == []


def test_episode_summary_excludes_chapters_and_sponsors():
    description = "We talk to a lighthouse keeper about fog, software and patience."
    other_lines = ["02:10 The fog comes in over the bay", "Produced by Invented Audio.", "See our privacy notice."]
    sponsor_line = "This episode is brought to you by Quay Steel."
    assert summarise_lines(sponsor_line, description, *other_lines, kind="episode") == [description]


def test_pull_quote_does_not_start_summary():
    pull_quote = "She added that an appeal could still be made to the office of the county judge."
    assert summarise_lines(pull_quote, LEDE, *BODY)[0] == LEDE


def test_essay_summary_is_limited_to_first_sentences():
    essay_lines = [f"I wrote my note{n} on topic{n}, and I lost my pen{n} near place{n} afterwards." for n in range(12)]
    assert LEDE not in summarise_lines(*essay_lines, LEDE, title="")
    assert summarise_lines(*essay_lines, LEDE, title="")[0] == essay_lines[0]


def test_fact_check_claim_is_excluded():
    claim = "The harbour bridge in Wexbury closes for good after cracks are found."
    candidate_texts = [candidate["text"] for candidate in build_candidates("Claim:", claim, "Rating: False", *BODY)]
    assert candidate_texts
    assert claim not in candidate_texts
