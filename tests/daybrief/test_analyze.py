import gzip
import json
import textwrap
import unicodedata
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from daybrief import analysis_inputs
from daybrief.analysis_inputs import AnalysisInput, read_analysis_inputs
from daybrief.cli import app
from db.errors import DaybriefError
from tests.support.analysis_harness import BANK_ARTICLE, FERRY_ARTICLE, FERRY_PARAPHRASE_ARTICLE
from tests.support.mock_sites import build_html_page

JSON_LINES = '{"id": "a", "title": "Café", "text": "It’s open."}\n{"id": 2, "text": ""}\n'


@pytest.fixture
def input_file_factory(tmp_path):
    def write_file(content, name="in.jsonl"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write_file


def run_analyze(*args, **kwargs):
    result = CliRunner().invoke(app, ["analyze", *map(str, args)], catch_exceptions=False, **kwargs)
    return [json.loads(line) for line in result.stdout_bytes.splitlines()] if "--json" in args else result.stdout


def format_json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_each_input_line_yields_one_result_without_services(input_file_factory, cli, tmp_path):
    content = format_json_lines(
        {"id": "a", "title": FERRY_ARTICLE[0], "text": FERRY_ARTICLE[1], "published": "2026-03-02T12:00:00Z"},
        {"id": 7, "html": build_html_page(*BANK_ARTICLE)},
        {"id": "c", "title": FERRY_PARAPHRASE_ARTICLE[0], "text": FERRY_PARAPHRASE_ARTICLE[1], "source": "Herald"},
        {"id": "d", "text": ""},
    )
    variables = {"DAYBRIEF_DATABASE_URL": "", "DAYBRIEF_REDIS_URL": "", "DAYBRIEF_HOME": str(tmp_path / "home")}
    process = cli("analyze", "--json", input_file_factory(content), **variables)
    assert process.stderr == ""
    ferry, bank, paraphrase, empty = results = [json.loads(line) for line in process.stdout.splitlines()]
    assert [(result["id"], result["story"]) for result in results] == [("a", 1), (7, 2), ("c", 1), ("d", 3)]
    assert (ferry["text"], ferry["language"], ferry["nouns"][:2]) == (FERRY_ARTICLE[1], "en", ["passenger", "ferry"])
    assert bank["category"] == "business"
    assert "interest rates" in bank["keywords"]
    assert len(paraphrase["summary"]) == 3
    assert (empty["summary"], empty["nouns"], empty["category"]) == ([], [], None)
    assert not (tmp_path / "home").exists()


def test_method_and_sentences_options_are_applied(input_file_factory):
    path = input_file_factory(format_json_lines({"id": 1, "text": BANK_ARTICLE[1]}))
    (result,) = run_analyze("--json", "--method", "lead", "--method", "centroid", "--sentences", 1, path)
    assert (result["summary"], result["category"]) == ([BANK_ARTICLE[1].split(" Shares")[0]], "business")
    with pytest.raises(DaybriefError, match=r"no method 'best'.*perssonal"):
        run_analyze("--method", "best", path)


def test_stdin_text_is_printed_without_markup_or_terminal_escapes():
    output = run_analyze("-", input=f"[red]Rates\x1b[2J\n\n{BANK_ARTICLE[1]}")
    assert output.startswith("[red]Rates[2J\nbusiness · en · ")


def test_html_is_decoded_with_its_declared_charset(input_file_factory):
    markup = f'<html><meta charset="windows-1252"><body><article><p>The café’s view. {BANK_ARTICLE[1]}</p></article>'
    (result,) = run_analyze("--json", input_file_factory(markup.encode("cp1252"), "saved"))
    assert result["text"].startswith("The café’s view.")


def test_hard_wrapped_text_is_unwrapped_and_its_title_extracted(input_file_factory):
    wrapped_text = "\n\n".join(
        textwrap.fill(paragraph, 66) for paragraph in [BANK_ARTICLE[0], *BANK_ARTICLE[1].split("\n")]
    )
    (actual,) = read_analysis_inputs(input_file_factory(wrapped_text.replace("\n", "\r\n"), "rates.txt"))
    assert (actual.id, actual.title, actual.text) == ("rates.txt", *BANK_ARTICLE)


@pytest.mark.parametrize(
    "content",
    [
        JSON_LINES.encode("utf-8-sig"),
        JSON_LINES.encode("utf-16"),
        unicodedata.normalize("NFD", JSON_LINES),
        JSON_LINES.replace("\n", "\r\n"),
        JSON_LINES.replace("\n", "\r"),
        "\n" + JSON_LINES.replace("\n", "\n \n").strip(),
    ],
)
@pytest.mark.parametrize("name", ["in.jsonl", "in.txt"])
def test_json_lines_accepts_common_encodings_and_line_endings(input_file_factory, content, name):
    assert read_analysis_inputs(input_file_factory(content, name)) == [
        AnalysisInput("a", "Café", "It’s open."),
        AnalysisInput(2, text=""),
    ]


def test_nan_lone_surrogate_and_numeric_fields_are_coerced(input_file_factory):
    (actual,) = read_analysis_inputs(
        input_file_factory('{"title": NaN, "text": "Half \\ud83d", "published": "2026-03-02", "source": 7}')
    )
    assert actual == AnalysisInput(1, text="Half ?", published=datetime(2026, 3, 2, tzinfo=UTC), source="7")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (JSON_LINES + '{"id": 3, "text": "cut sh', "line 3: it is not JSON"),
        ('[{"id": 1, "text": "A."}]', "is a JSON list"),
        (JSON_LINES + "7", "line 3: it is not an object"),
        (" \n", "is empty"),
        ('{\n  "id": 1\n}', "one whole object on each line"),
        ('{"id": 1, "body": "A."}', "no `text` or `html`.*body"),
        ('{"id": 1, "text": ["A."]}', "`text` should be a string"),
        ('{"id": 1, "text": "A.", "published": "01/02/2026"}', "`published` is '01/02/2026'"),
        ('{"text": ' + "[" * 100_000, "nested too deeply"),
        (JSON_LINES.encode("cp1252"), "line 1: it is not UTF-8"),
        (gzip.compress(JSON_LINES.encode(), mtime=0), "is not text"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_invalid_file_error_names_the_line_and_cause(input_file_factory, content, message):
    with pytest.raises(DaybriefError, match=message):
        read_analysis_inputs(input_file_factory(content))


def test_missing_or_oversized_file_is_rejected(input_file_factory, tmp_path, monkeypatch):
    with pytest.raises(DaybriefError, match="No such file"):
        read_analysis_inputs(tmp_path / "absent")
    monkeypatch.setattr(analysis_inputs, "MAX_INPUT_MEGABYTES", 1)
    with pytest.raises(DaybriefError, match="over 1 MB"):
        read_analysis_inputs(input_file_factory("word " * 300_000))


@given(st.text(max_size=60), st.text(max_size=200), st.sampled_from([None, "en", "de", "zh", "nonsense"]))
def test_any_text_is_analysed(title, text, language):
    (result,) = run_analyze(
        "--json", "-", input=format_json_lines({"id": 1, "title": title, "text": text, "language": language})
    )
    assert (result["text"], result["story"]) == (unicodedata.normalize("NFC", text), 1)
