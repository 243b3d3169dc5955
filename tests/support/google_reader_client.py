"""A Google Reader API client for tests."""

from db.users.accounts import find_user
from db.users.api_tokens import insert_api_token

READING_LIST_STREAM_ID, READ_STREAM_ID, STARRED_STREAM_ID = (
    f"user/-/state/com.google/{name}" for name in ("reading-list", "read", "starred")
)


class GoogleReaderClient:
    def __init__(self, client, conn, user_id, path_prefix=""):
        self.client, self.path_prefix = client, path_prefix
        self.credentials = {"Email": find_user(conn, user_id).email, "Passwd": insert_api_token(conn, user_id, "app")}
        lines = client.post(f"{path_prefix}/accounts/ClientLogin", data=self.credentials).text.splitlines()
        self.headers = {"Authorization": f"GoogleLogin auth={dict(line.split('=') for line in lines)['Auth']}"}

    def get(self, path, **params):
        return self.client.get(
            f"{self.path_prefix}/reader/api/0/{path}", params={"output": "json", **params}, headers=self.headers
        )

    def post(self, path, **fields):
        return self.client.post(f"{self.path_prefix}/reader/api/0/{path}", data=fields, headers=self.headers)

    def list_item_ids(self, stream=READING_LIST_STREAM_ID, **params):
        """Returns all item ids of `stream`, following continuation tokens."""
        page = self.get("stream/items/ids", s=stream, **params).json()
        remaining_ids = (
            self.list_item_ids(stream, **params | {"c": page["continuation"]}) if "continuation" in page else []
        )
        return [int(ref["id"]) for ref in page["itemRefs"]] + remaining_ids

    def fetch_items(self, *item_ids):
        return self.post("stream/items/contents", i=list(item_ids)).json()["items"]

    def fetch_unread_counts(self):
        return {
            unread_count["id"]: unread_count["count"]
            for unread_count in self.get("unread-count").json()["unreadcounts"]
        }

    def fetch_subscriptions(self):
        return {
            subscription["id"]: subscription for subscription in self.get("subscription/list").json()["subscriptions"]
        }
