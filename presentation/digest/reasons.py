"""Explains why a story is in a digest, by the factor that contributed most to its score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

from db.digests.digest_records import DigestArticle
from db.messages import Message
from db.reading.interests import ReaderInterests
from db.reading.profile_signals import ProfileSignal
from presentation.digest.candidate_articles import CandidateArticles
from presentation.digest.outlets import build_coverage_reason
from presentation.digest.ranking import COVERAGE_WEIGHT, StoryRanking
from presentation.i18n.messages import MessageCode
from presentation.profile.reader_profile import THEME_SIMILARITY_THRESHOLD, ReaderProfile
from presentation.profile.signal_weights import find_keyword_spelling

MIN_PROFILE_REASON_SCORE = 0.1
MIN_TERM_REASON_WEIGHT = 0.02  # the product of a term's weights in the profile and in the article
MIN_CATEGORY_REASON_SHARE = 0.3


@dataclass(frozen=True)
class StoryReasonBuilder:
    candidates: CandidateArticles
    ranking: StoryRanking
    interests: ReaderInterests
    profile: ReaderProfile
    signals: Sequence[ProfileSignal]
    category_display_names: dict[str, str]
    is_for_team: bool

    def build_reason(self, story_index: int, articles: list[DigestArticle]) -> Message:
        ranking, lead = self.ranking, articles[0]
        if ranking.is_always_feed[story_index]:
            return Message(MessageCode.ALWAYS_FEED)
        scored_reasons = []
        if (topic_index := ranking.topic_indices[story_index]) >= 0:
            code = MessageCode.BRIEFING_TOPIC if self.is_for_team else MessageCode.FOLLOWED_INTEREST
            topic_reason = Message(code, {"name": self.interests.topics[topic_index]})
            scored_reasons.append((ranking.topic_scores[story_index], topic_reason))
        if ranking.is_rare_post[story_index] and not scored_reasons:
            return Message(MessageCode.RARE_FEED)
        if ranking.profile_scores[story_index] >= MIN_PROFILE_REASON_SCORE and (
            profile_reason := self._build_profile_reason(story_index, lead)
        ):
            # A followed topic outranks the inferred profile, unless the profile scored over twice as much.
            scored_reasons.append(
                (
                    ranking.profile_scores[story_index] / 2 if scored_reasons else ranking.profile_scores[story_index],
                    profile_reason,
                )
            )
        if (outlet_count := int(ranking.outlet_counts[story_index])) > 1:
            scored_reasons.append((COVERAGE_WEIGHT * math.log2(outlet_count), build_coverage_reason(articles)))
        # The category is only a fallback, since the section title already shows it.
        default_reason = (
            Message(MessageCode.FOLLOWED_INTEREST, {"name": self._get_category_name(lead)})
            if ranking.category_scores[story_index]
            else Message(MessageCode.NEW_IN_FEEDS)
        )
        return max(scored_reasons, key=itemgetter(0), default=(0, default_reason))[1]

    def _get_category_name(self, lead: DigestArticle) -> str:
        category = lead.category or ""
        return self.category_display_names.get(category, category)

    def _build_profile_reason(self, story_index: int, lead: DigestArticle) -> Message | None:
        term_weights = self.profile.term_weights
        keyword_weights = self.candidates.matrix.keywords.get_weights(self.ranking.lead_rows[story_index], term_weights)
        weight, stem = max(
            ((term_weights[keyword] * keyword_weights[keyword], keyword) for keyword in keyword_weights),
            default=(0, ""),
        )
        if weight >= MIN_TERM_REASON_WEIGHT:
            word = next(find_keyword_spelling(signal, stem) for signal in self.signals if stem in signal.keywords)
            return Message(MessageCode.LEARNED_TERM, {"term": word})
        if self.ranking.theme_similarities[story_index] > THEME_SIMILARITY_THRESHOLD:
            return Message(MessageCode.LEARNED_THEME)
        if self.profile.category_weights.get(lead.category or "", 0) >= MIN_CATEGORY_REASON_SHARE:
            return Message(MessageCode.LEARNED_CATEGORY, {"name": self._get_category_name(lead)})
        return None
