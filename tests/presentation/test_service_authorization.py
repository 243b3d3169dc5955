"""Account, category and queue services check the actor's role themselves, whichever front end calls them."""

from datetime import timedelta

import pytest

from db.queue.tiers import Tier
from presentation.services import category_management
from presentation.services.accounts import administration
from presentation.services.accounts.user_accounts import create_account
from presentation.services.errors import PermissionDeniedError
from presentation.services.operations import overview, queue_control, refresh

ARGUMENTS_BY_ADMIN_SERVICE = {
    administration.list_accounts: (),
    administration.get_account: (1,),
    administration.invite_user: ("new@example.org", "admin"),
    administration.issue_password_link: (1,),
    administration.recover_admin: ("new@example.org",),
    administration.change_account_email: (1, "new@example.org"),
    administration.change_account_role: (1, "admin"),
    administration.disable_account: (1,),
    administration.enable_account: (1,),
    administration.delete_disabled_account: (1,),
    category_management.load_category_usage: (),
    category_management.correct_category_by_url: ("https://a.invalid/", "sports"),
    category_management.request_reprocessing: (None,),
    overview.build_instance_overview: (),
    overview.has_live_process: ("ir", "host"),
    queue_control.set_tiers_paused: ([Tier.IR], True),
    queue_control.retry_failed_jobs: (),
    queue_control.discard_failed_jobs: ([1],),
    queue_control.load_throughput: (timedelta(minutes=1), 1),
    refresh.start_refresh: (),
}
ARGUMENTS_BY_OPERATOR_SERVICE = {
    category_management.count_labelled_feeds: (),
    category_management.create_category: ("gardening",),
    category_management.discard_category: ("sports",),
    category_management.correct_article_category: (1, "sports"),
}


@pytest.mark.parametrize(
    ("role", "arguments_by_service"),
    [("operator", ARGUMENTS_BY_ADMIN_SERVICE), ("reader", ARGUMENTS_BY_OPERATOR_SERVICE)],
)
def test_service_refuses_next_lower_role(conn, role, arguments_by_service):
    user = create_account(conn, "ada@example.org", role)
    for service, arguments in arguments_by_service.items():
        with pytest.raises(PermissionDeniedError):
            service(conn, user, *arguments)
