"""Prints stories' "What others add" and "How it got here" for review: python -m benchmarks.story_pages DATA

The dated articles of DATA/stories/SPLIT/allsides go through the workers' own code. Choose thresholds on `train` only.
"""

import argparse
import random
from pathlib import Path

from db.connection import Connection, fetch_column
from presentation.services.articles.story_details import StoryDetail
from tests.support.factories import create_test_feed, create_test_user
from tests.support.reader_actions import get_story_detail
from tests.support.temporary_instance import create_queued_article, create_temporary_database, run_tiers
from training.datasets import DatasetRow, read_datasets


def build_story_pages(conn: Connection, user_id: int, rows: list[DatasetRow]) -> list[StoryDetail]:
    feed_ids = {name: create_test_feed(conn, name) for name in sorted({row["source"] for row in rows})}
    for row in sorted(rows, key=lambda row: row["published"]):
        article_id = create_queued_article(conn, feed_ids[row["source"]], row)
        conn.execute("UPDATE articles SET published = %s WHERE id = %s", [row["published"], article_id])
    run_tiers(conn, "preprocess", "ir")
    story_details = (
        get_story_detail(conn, user_id, story_id)
        for story_id in fetch_column(conn, "SELECT id FROM stories ORDER BY id")
    )
    return list(filter(None, story_details))


def print_story_samples(pages: list[StoryDetail], sample_size: int, seed: int) -> None:
    multi_outlet_pages = [page for page in pages if page.lead.outlets > 1]
    pages_with_additions = [page for page in multi_outlet_pages if page.supplements]
    pages_with_related_stories = [page for page in pages if page.related_stories]
    print(f"{len(pages_with_additions)} of {len(multi_outlet_pages)} stories with several outlets have additions.")
    for page in random.Random(seed).sample(pages_with_additions, sample_size):
        print(f"\n{page.lead.title}\n  {' '.join(page.lead.summary)}")
        for addition in page.supplements:
            print(f"  + {addition.sentence}")
    print(f"\n{len(pages_with_related_stories)} of {len(pages)} stories have earlier ones.")
    for page in random.Random(seed).sample(pages_with_related_stories, sample_size):
        print(f"\n{page.lead.published:%d %b} {page.lead.title}")
        for related_story in page.related_stories:
            print(f"  {related_story.started_at:%d %b} {related_story.lead.title}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--stories", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with create_temporary_database() as conn:
        pages = build_story_pages(
            conn, create_test_user(conn), read_datasets(args.data / "stories" / args.split)["allsides"]
        )
    print_story_samples(pages, args.stories, args.seed)


if __name__ == "__main__":
    main()
