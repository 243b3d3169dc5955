"""Runs the tiers' analysis functions without Postgres or Redis, keeping term statistics and stories in memory."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import batched
from typing import NamedTuple

from daybrief.analysis_inputs import AnalysisInput
from db.analysis.analysis_records import Analysis, StoryArticle
from db.errors import DaybriefError
from db.text.document_records import Document
from db.text.term_statistics import TermStatistics, load_prior_statistics
from ir.analyser import ArticleAnalyser
from ir.categories.sections import extract_section_categories
from ir.stories.clustering import StoryIndex
from ir.tier import ANALYSIS_BATCH_SIZE
from preprocess.pipeline import preprocess_article
from presentation.i18n.messages import render_message

# The number of inputs that are added to the term statistics before any of them is analysed.
STATISTICS_BATCH_SIZE = 6 * ANALYSIS_BATCH_SIZE


class AnalysedInput(NamedTuple):
    analysis_input: AnalysisInput
    document: Document
    analysis: Analysis
    article: StoryArticle


def analyse_inputs(inputs: Sequence[AnalysisInput], analyser: ArticleAnalyser) -> list[AnalysedInput]:
    """Analyses `inputs` in order, as if each had just arrived. An undated input gets the newest date.

    A later input can merge earlier stories, so results are returned only at the end. To bound memory until then, each
    document keeps only its top keywords.
    """
    now = max(
        (analysis_input.published for analysis_input in inputs if analysis_input.published), default=datetime.now(UTC)
    )
    statistics: dict[str, TermStatistics] = {}
    story_index = StoryIndex()
    all_results: list[AnalysedInput] = []
    for input_batch in batched(inputs, STATISTICS_BATCH_SIZE, strict=False):
        batch = [(analysis_input, _preprocess_input(analysis_input)) for analysis_input in input_batch]
        for language in {document.language for _, document in batch}:
            stem_sets = (document.stem_spellings for _, document in batch if document.language == language)
            statistics[language] = statistics.get(language, load_prior_statistics(language)).with_documents(stem_sets)
        batch_results = []
        for index, (analysis_input, document) in enumerate(batch, len(all_results)):
            hinted_categories = extract_section_categories(analysis_input.url, (), analyser.model.category_names)
            analysis = analyser.analyse(document, statistics[document.language], hinted_categories)
            article = StoryArticle(index, analysis.fingerprint, analysis_input.published or now, analysis_input.source)
            batch_results.append(
                AnalysedInput(analysis_input, _compact_document(document, analysis), analysis, article)
            )
        for worker_batch in batched(batch_results, ANALYSIS_BATCH_SIZE, strict=False):  # the same batches as a worker's
            story_index.assign_stories([result.article for result in worker_batch])
        all_results += batch_results
    return all_results


def _compact_document(document: Document, analysis: Analysis) -> Document:
    top_stems = analysis.fingerprint.keywords.keys() & document.stem_spellings.keys()
    return replace(
        document, sentences=[], nouns=set(), stem_spellings={stem: document.stem_spellings[stem] for stem in top_stems}
    )


def _preprocess_input(analysis_input: AnalysisInput) -> Document:
    if analysis_input.text or not analysis_input.html:
        return preprocess_article(analysis_input.title, analysis_input.text or "", analysis_input.language)
    from crawler.sandbox import SandboxLimitError, run_in_sandbox_sync
    from crawler.text.extract import extract_page  # its libraries take a second to import

    try:
        page = run_in_sandbox_sync(
            extract_page, analysis_input.html, analysis_input.url or "", None, analysis_input.title
        )
    except SandboxLimitError as error:
        raise DaybriefError(render_message(error.message)) from None
    return preprocess_article(analysis_input.title or page.title, page.text, analysis_input.language)
