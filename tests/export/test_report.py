from html.parser import HTMLParser

import pandas as pd
import pytest

from loop import Campaign
from tests.export.conftest import LABELS, NAME, UNIT, measure


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_holds_the_result_its_trail_and_its_caveats_and_needs_nothing_else(single):
    source = single.export("html")
    page, leader = Page(source), single.models()[0]
    assert {"math", "mfrac", "img", "table"} <= set(page.tags)
    assert not {"script", "link", "i"} & set(page.tags)
    assert all(address.startswith("data:image/png") for address in page.addresses)
    assert "url(" not in source
    assert len(source) < 1_000_000
    said = (
        NAME,
        f"E in {UNIT}",
        "=<b>saturating",
        leader.equation,
        "The leader held",
        "1 retracted measurement",
    )
    for words in (*said, "provisional", "held in 1 of the", "Only the given hypotheses", "batches of 6"):
        assert words in page.text


def test_with_systems_it_has_each_one_and_the_composed_law(similar):
    page = Page(similar.export("html"))
    assert all(label in page.text for label in LABELS)
    assert "Together:" in page.text


def test_before_any_iteration_it_says_so(empty):
    assert "too few measurements" in Page(empty.export("html")).text
    empty.propose()
    page = Page(empty.export("html"))
    assert "0 of 6 runs" in page.text
    assert "img" not in page.tags


@pytest.mark.parametrize("edit", [False, True])
def test_a_fit_that_is_out_of_date_is_shown_as_that(single, tmp_path, edit):
    single.copy_to(tmp_path / "copy.db")
    copy = Campaign.open(tmp_path / "copy.db")
    copy.ingest(measure(pd.DataFrame({"S": [1.1]})))
    if edit:
        described = copy.spec.to_json()
        described["variables"]["pH"] = {"default": 7}
        Campaign.create(described, tmp_path / "copy.db")
    text = Page(copy.export("html")).text
    assert "out of date" in text
    assert "fitted to 16 measurements, and 17 stand now" in text
