"""The reading services, called with a user's id in place of the `User`."""

from functools import wraps

from db.users.accounts import find_user
from presentation.services.articles import article_details, story_details
from presentation.services.reading import article_lists, interests, item_filters, preferences, search


def bind_user_id(service):
    @wraps(service)
    def call_service(conn, user_id, *args, **kwargs):
        return service(conn, find_user(conn, user_id), *args, **kwargs)

    return call_service


def change_preferences(conn, user_id, **changes):
    preferences.update_preferences(conn, find_user(conn, user_id), preferences.PreferenceChanges(**changes))


change_mail_preferences = bind_user_id(preferences.change_mail_preferences)
register_first_sign_in = bind_user_id(preferences.register_first_sign_in)
request_digest_rebuild = bind_user_id(preferences.request_digest_rebuild)
send_test_mail = bind_user_id(preferences.send_test_mail)

change_category_choice = bind_user_id(interests.change_category_choice)
change_feed_choice = bind_user_id(interests.change_feed_choice)
change_phrase_choice = bind_user_id(interests.change_phrase_choice)
add_filter = bind_user_id(item_filters.add_filter)

list_articles_grouped_by_story = bind_user_id(article_lists.list_articles_grouped_by_story)
list_latest_articles = bind_user_id(article_lists.list_latest_articles)
list_starred_articles = bind_user_id(article_lists.list_starred_articles)
mark_list_read = bind_user_id(article_lists.mark_list_read)
search_articles = bind_user_id(search.search_articles)
get_story_detail = bind_user_id(story_details.get_story_detail)
get_article_detail = bind_user_id(article_details.get_article_detail)
