"""`analyze`, `reprocess` and `categories`."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from daybrief.commands import open_database
from daybrief.terminal import (
    JsonOption,
    build_terminal_table,
    create_progress_bars,
    print_json_lines,
    stderr,
    stdout,
    strip_control_chars,
)
from db.analysis.summary_sentences import DEFAULT_SUMMARY_LENGTH, build_summary
from db.errors import DaybriefError

if TYPE_CHECKING:
    from daybrief.in_memory_analysis import AnalysedInput
    from ir.analyser import ArticleAnalyser

MAX_PRINTED_KEYWORDS = 10

app = typer.Typer()
categories_app = typer.Typer(
    help="List, add and remove categories, and correct an article's.\n\n"
    "Daybrief learns a category from corrections, and from the feeds that are labelled with it: "
    "`daybrief feeds add URL --category NAME`.",
    no_args_is_help=True,
)
app.add_typer(categories_app, name="categories", rich_help_panel="Analyse")


@app.command("analyze", rich_help_panel="Analyse")
def run_analyze(
    file: Annotated[Path, typer.Argument(help="A text, a page or JSON Lines. `-` is standard input.")],
    as_json: JsonOption = False,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="M",
            help="For summaries: `learned`, `perssonal`, `weight`, `popularity`, `hybrid` or `lead`. "
            "For categories: `linear` or `centroid`. Give it twice to choose both.",
        ),
    ] = None,
    sentences: Annotated[
        int, typer.Option(min=1, metavar="N", help="The length of a summary.")
    ] = DEFAULT_SUMMARY_LENGTH,
) -> None:
    """Summarise, categorise and group the articles in a file, with no services.

    Each line of JSON Lines has `id` and `text` or `html`, and may have `title`, `language`, `published`, `source`
    and `url`. With `--json`, each gives a line with `id`, `title`, `text`, `language`, `nouns`, `keywords`,
    `summary`, `category` and `story`, which is equal for articles about one event.
    """
    from daybrief.analysis_inputs import read_analysis_inputs
    from daybrief.in_memory_analysis import analyse_inputs

    analyser = _create_analyser(method or [], sentences)
    analysis_inputs = read_analysis_inputs(file)
    with create_progress_bars() as bars:
        bars.disable = bars.disable or stdout.is_terminal  # results on a terminal already show progress
        for result in bars.track(
            analyse_inputs(analysis_inputs, analyser), len(analysis_inputs), description="Analysing"
        ):
            if as_json:
                print_json_lines([_serialize_result(result, sentences)])
            else:
                _print_result(result, sentences, with_story=len(analysis_inputs) > 1)


def _create_analyser(methods: list[str], sentence_count: int) -> ArticleAnalyser:
    from ir.analyser import CATEGORY_METHODS, ArticleAnalyser
    from ir.categories.model import load_pretrained_category_model
    from ir.settings import IrSettings
    from ir.summary.methods import SUMMARY_METHODS

    settings = IrSettings.load()
    category_method: str = settings.category_method
    summary_method: str = settings.summary_method
    for method in map(str.lower, methods):
        if method in SUMMARY_METHODS:
            summary_method = method
        elif method in CATEGORY_METHODS:
            category_method = method
        else:
            raise DaybriefError(
                f"There is no method {method!r}. For summaries choose from {', '.join(SUMMARY_METHODS)}; "
                f"for categories, {' or '.join(CATEGORY_METHODS)}."
            )
    return ArticleAnalyser(load_pretrained_category_model(), category_method, summary_method, sentence_count)


def _select_keywords(result: AnalysedInput) -> list[str]:
    word_by_stem = result.document.stem_spellings
    top_keywords = [word_by_stem[stem] for stem in result.analysis.fingerprint.keywords if stem in word_by_stem]
    return (result.document.phrases or top_keywords)[:MAX_PRINTED_KEYWORDS]


def _serialize_result(result: AnalysedInput, sentence_count: int) -> dict[str, Any]:
    from preprocess.pipeline import iter_nouns

    document = result.document
    return {
        "id": result.analysis_input.id,
        "title": document.title,
        "text": document.text,
        "language": document.language,
        "nouns": list(iter_nouns(document.text, document.language)),
        "keywords": _select_keywords(result),
        "summary": build_summary(result.analysis.sentences, sentence_count),
        "category": result.analysis.category,
        "story": result.article.story_id,
    }


def _print_result(result: AnalysedInput, sentence_count: int, *, with_story: bool) -> None:
    details = [result.analysis.category or "no category", result.document.language]
    details += [f"story {result.article.story_id}"] if with_story else []
    stdout.print(strip_control_chars(result.document.title or str(result.analysis_input.id)), style="bold")
    stdout.print(
        strip_control_chars(" · ".join(filter(None, [*details, ", ".join(_select_keywords(result))]))), style="dim"
    )
    for sentence in build_summary(result.analysis.sentences, sentence_count) or ["(There is no text to summarise.)"]:
        stdout.print(strip_control_chars(sentence))
    stdout.print()


@app.command("reprocess", rich_help_panel="Analyse")
def run_reprocess(
    days: Annotated[
        int | None, typer.Option(min=1, max=36500, metavar="N", help="Only the articles of the last N days.")
    ] = None,
) -> None:
    """Analyse stored articles again, after a change of method or after teaching categories.

    The workers do it behind fresh news. Stories, corrections and all that readers have done are kept.
    """
    from presentation.i18n.formatting import pluralize
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.category_management import request_reprocessing

    with open_database() as conn:
        article_count = request_reprocessing(conn, COMMAND_LINE, timedelta(days) if days else None)
    stdout.print(f"Queued {pluralize(article_count, 'article')} to be analysed again.")
    if article_count:
        stderr.print("`daybrief up` works through them; `daybrief refresh` does so too, and waits until it is done.")


@categories_app.command("list")
def run_categories_list(as_json: JsonOption = False) -> None:
    """Show each category, with its articles and the labels that teach it."""
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.category_management import load_category_usage

    with open_database() as conn:
        rows = load_category_usage(conn, COMMAND_LINE)
    if as_json:
        print_json_lines(
            {
                "name": row.name,
                "articles": row.article_count,
                "feeds": row.feed_count,
                "corrections": row.correction_count,
            }
            for row in rows
        )
    else:
        stdout.print(build_terminal_table(["Category", "Articles", "Labelled feeds", "Corrections"], rows))


@categories_app.command("add")
def run_categories_add(name: str) -> None:
    """Add a category. Articles get it once a labelled feed or some corrections have shown what it is."""
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.category_management import create_category

    with open_database() as conn:
        name = create_category(conn, COMMAND_LINE, name)
    stdout.print(strip_control_chars(f"Added {name}."))
    stderr.print(strip_control_chars(f"To teach it, label a feed: daybrief feeds add URL --category '{name}'"))


@categories_app.command("remove")
def run_categories_remove(name: str) -> None:
    """Remove a category, with its labels and corrections. Its articles are given other categories."""
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.category_management import discard_category

    with open_database() as conn:
        discard_category(conn, COMMAND_LINE, name)
    stdout.print(strip_control_chars(f"Removed {name}."))


@categories_app.command("correct")
def run_categories_correct(
    url: Annotated[str, typer.Argument(help="The article's link, as `digest --json` or `export` prints it.")],
    category: str,
) -> None:
    """Give an article the right category, and have Daybrief learn from that."""
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.category_management import correct_category_by_url

    with open_database() as conn:
        correct_category_by_url(conn, COMMAND_LINE, url, category)
    stdout.print(strip_control_chars(f"It is now in {category}."))
