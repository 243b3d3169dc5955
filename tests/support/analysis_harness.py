"""Synthetic articles, and a harness that runs them through the preprocess and ir tiers."""

import itertools
from datetime import UTC, datetime, timedelta

import ir.tier
import preprocess.tier
from daybrief.demo.outlet_sites import iter_demo_outlets
from db.connection import fetch_column, fetch_scalar
from db.queue.jobs import JobType, enqueue_jobs
from tests.support.factories import create_test_feed, create_test_item, insert_row

BASE_TIME = datetime(2026, 3, 2, 12, tzinfo=UTC)

FERRY_ARTICLE = (
    "Ferry sinks off Saltmere in storm",
    "A passenger ferry sank off Saltmere on Monday after a storm tore open its bow door. The coastguard rescued 140 "
    "passengers from life rafts, and twelve people are missing.\nThe ferry, the Marigold, was sailing to Orrin Island "
    "when water flooded its car deck. Survivors said that the ship rolled over within twenty minutes.\nHelicopters "
    "searched the strait until dark. The owner, Northline, has cancelled all crossings.",
)
FERRY_PARAPHRASE_ARTICLE = (
    "Twelve missing after Saltmere ferry sinks",
    "Twelve people were missing on Monday night after the ferry Marigold went down in a storm near Saltmere. "
    "Coastguard helicopters lifted 140 passengers from rafts in the strait.\n"
    "Northline, which owns the ship, said that the bow "
    "door gave way on the crossing to Orrin Island and that the car deck flooded. One survivor described climbing up "
    "the tilting deck in darkness.\nThe search will go on at first light.",
)
FERRY_ARREST_ARTICLE = (
    "Police arrest Marigold captain for manslaughter",
    "Police have arrested the captain of the ferry Marigold on suspicion of manslaughter, after it sank in a storm off "
    "Saltmere. Prosecutors say that he sailed for Orrin Island knowing that the bow door was faulty.\nTwelve "
    "passengers are still missing, and the coastguard rescued 140 from life rafts. Northline, the ferry's owner, said "
    "that the car deck flooded before the ship rolled over.\nHelicopters are still searching the strait.",
)
FERRY_GERMAN_ARTICLE = (
    "Fähre sinkt im Sturm vor Saltmere",
    "Vor Saltmere ist am Montag eine Fähre im Sturm gesunken. Die Küstenwache rettete 140 Passagiere, zwölf Menschen "
    "werden vermisst.\nDie Marigold war auf dem Weg zur Insel Orrin, als Wasser in das Autodeck eindrang. Überlebende "
    "berichten, das Schiff sei in zwanzig Minuten gekentert.\nHubschrauber suchten bis zum Abend nach den Vermissten. "
    "Die Reederei Northline hat alle Fahrten abgesagt.",
)
FERRY_RUSSIAN_ARTICLE = (
    "Паром затонул во время шторма",
    "Пассажирский паром затонул в понедельник во время шторма. Береговая охрана спасла 140 пассажиров, двенадцать "
    "человек пропали без вести.\nСудно шло на остров, когда вода залила автомобильную палубу. Выжившие рассказали, "
    "что корабль перевернулся за двадцать минут.\nВертолеты вели поиски в море до самой темноты. Владелец судна "
    "отменил все рейсы на этой неделе и обещал помочь семьям пассажиров.",
)
BANK_ARTICLE = (
    "Central bank raises interest rates",
    "The central bank raised interest rates by half a point on Monday to fight inflation. Shares fell and the currency "
    "rose after the decision.\nEconomists had expected a smaller rise. Mortgage lenders said that they would pass the "
    "cost on to borrowers, and retailers warned that profits and sales would suffer.\nThe governor said that prices "
    "were still growing too fast, and investors now expect another increase in June.",
)
CUP_FINAL_ARTICLE = (
    "Rovers win the cup final on penalties",
    "Saltmere Rovers won the cup final on penalties after a goalless match. Their goalkeeper saved twice in the "
    "shoot-out, and the coach praised his players.\nThe team had lost three league games in a row. The striker who "
    "scored the winning penalty is expected to leave the club at the end of the season.",
)


def list_demo_articles():
    """Returns (outlet name, article) pairs, oldest first."""
    outlet_articles = [(outlet.name, article) for outlet in iter_demo_outlets(BASE_TIME) for article in outlet.articles]
    return sorted(outlet_articles, key=lambda pair: pair[1].published)


class AnalysisHarness:
    def __init__(self, conn, session_factory):
        self.conn, self.session_factory = conn, session_factory
        self._id_counter = itertools.count()

    def add_article(self, title, text="", *, feed=None, hours=0, **columns):
        """Stores an article as the crawler would, in the feed with id `feed` or in a new feed, and returns its id."""
        feed = feed or create_test_feed(self.conn)
        host, visibility = self.conn.execute("SELECT host, visibility FROM feeds WHERE id = %s", [feed]).fetchone()
        defaults = {
            "url": f"https://{host}/{next(self._id_counter)}",
            "published": BASE_TIME + timedelta(hours=hours),
            "scope": feed if visibility == "private" else 0,
        }
        article_id = insert_row(self.conn, "articles", feed_id=feed, title=title, text=text, **defaults | columns)
        create_test_item(self.conn, feed, article_id)
        enqueue_jobs(self.conn, JobType.PREPROCESS, [article_id])
        return article_id

    def edit_article(self, article_id, title, text):
        query = "UPDATE articles SET title = %s, text = %s, revision = revision + 1 WHERE id = %s"
        self.conn.execute(query, [title, text, article_id])
        enqueue_jobs(self.conn, JobType.PREPROCESS, [article_id])

    def run_preprocess_tier(self):
        preprocess.tier.run_jobs(self.session_factory("preprocess"))

    def run_tiers(self):
        self.run_preprocess_tier()
        ir.tier.run_jobs(self.session_factory("ir"))
        assert fetch_scalar(self.conn, "SELECT error FROM jobs WHERE error IS NOT NULL") is None

    def publish_article(self, *args, **kwargs):
        """Adds an article, runs both tiers, and returns its `analyses` row."""
        article_id = self.add_article(*args, **kwargs)
        self.run_tiers()
        return self.load_analysis(article_id)

    def load_analysis(self, article_id):
        return self.conn.execute("SELECT * FROM analyses WHERE article_id = %s", [article_id]).fetchone()

    def load_story(self, story_id):
        return self.conn.execute("SELECT * FROM stories WHERE id = %s", [story_id]).fetchone()

    def list_story_article_ids(self, story_id):
        """Returns the article ids of `story_id`, lead article first."""
        query = "SELECT article_id FROM analyses WHERE story_id = %s ORDER BY centrality DESC, article_id"
        return fetch_column(self.conn, query, [story_id])
