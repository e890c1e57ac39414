"""Campaigns whose every name and label could be mistaken for code. Tests only read them."""

import numpy as np
import pandas as pd
import pytest

from loop import Campaign

NAME = '=1+1 <b>"""\n% $x$ coding: nope'
UNIT = '<i>"""\n%$'
LABELS = ["=1+1", "<b>", '"""', "50% of $", "3", "a,\nb"]


def spec(**edits):
    return {
        "name": NAME,
        "target": {"name": "E", "unit": UNIT, "noise": "constant"},
        "variables": {"S": {"range": [0, 20], "column": "=substrate"}},
        "hypotheses": [
            {"name": "=<b>saturating", "equation": "V*S/(K + S)", "start": {"V": 10, "K": 10}},
            {"name": "relaxing", "equation": "-a*(exp(-S/t) - 1)", "start": {"a": 5, "t": 5}},
        ],
        "search": {"enabled": False},
        "proposal": {"batch": 6},
        "tracking": {"enabled": False},
    } | edits


def measure(points, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.02, len(points))
    return points.assign(E=(2 + 3 * points.get("dose", 3)) * points["S"] / (12 + points["S"]) + noise)


@pytest.fixture(scope="session")
def single(tmp_path_factory):
    """One request answered and one open, and measurement 4 retracted."""
    campaign = Campaign.create(spec(), tmp_path_factory.mktemp("single") / "eqloop.db")
    campaign.ingest(measure(pd.DataFrame({"S": np.linspace(0.5, 5, 11), "note": "=A1", "line": "north"})))
    campaign.retract([4], "=spilled <b>")
    request = campaign.propose().request
    campaign.ingest(measure(request.points, 1).assign(run=[run.label for run in request.runs]))
    campaign.propose()
    return campaign


@pytest.fixture(scope="session")
def similar(tmp_path_factory):
    systems = {"column": "enzyme", "properties": ["dose"]}
    campaign = Campaign.create(spec(systems=systems), tmp_path_factory.mktemp("similar") / "eqloop.db")
    rows = [(label, dose, s) for dose, label in enumerate(LABELS, 1) for s in np.linspace(2, 20, 7)]
    campaign.ingest(measure(pd.DataFrame(rows, columns=["enzyme", "dose", "S"])))
    campaign.propose()
    return campaign


@pytest.fixture
def empty(tmp_path):
    return Campaign.create(spec(), tmp_path / "eqloop.db")
