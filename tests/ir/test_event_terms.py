from dataclasses import replace

import pytest

from ir.stories.article_roles import is_development
from tests.ir.test_stories import build_article

TEXT = "Broadcom has bid for Qualcomm, and could withdraw if it is rejected. Nobody faces charges, and none is dead."


@pytest.mark.parametrize(
    ("earlier_title", "later_title", "expected"),
    [
        ("Broadcom bids for Qualcomm", "Broadcom withdraws its bid for Qualcomm", True),
        ("Prosecutor investigates Broadcom", "Prosecutor charges Broadcom", True),
        ("Three injured at Broadcom", "Two dead at Broadcom", True),
        ("Broadcom bietet für Qualcomm", "Broadcom zieht Gebot für Qualcomm zurück", True),
        ("Broadcom may withdraw its bid", "Broadcom withdraws its bid", True),
        ("Broadcom bids for Qualcomm", "Broadcom could withdraw its bid for Qualcomm", False),
        ("Broadcom withdraws its bid", "Broadcom abandons its bid", False),
        ("Broadcom withdraws its bid", "Broadcom retire son offre", False),
    ],
)
def test_new_event_term_in_headline_is_development(earlier_title, later_title, expected):
    first, second = build_article("Broadcom", TEXT), build_article("Broadcom", TEXT, hours=20)
    first.fingerprint, second.fingerprint = (
        replace(first.fingerprint, title=title) for title in (earlier_title, later_title)
    )
    assert is_development(second, [first]) == expected
