import numpy as np
import pandas as pd
import pytest

from loop import Campaign


class Bench:
    """A campaign on two rival hypotheses, and a lab in which the first is true."""

    def __init__(self, db):
        self.db, self.rng = db, np.random.default_rng(0)

    def spec(self, **edits):
        return {
            "name": "enzyme",
            "target": {"name": "y", "noise": "constant"},
            "variables": {"x": {"range": [0, 20]}},
            "hypotheses": [
                {"name": "saturating", "equation": "V*x/(K + x)", "start": {"V": 10, "K": 10}},
                {"name": "relaxing", "equation": "a*(1 - exp(-x/t))", "start": {"a": 5, "t": 5}},
            ],
            "search": {"enabled": False},
            "proposal": {"batch": 6},
            "tracking": {"enabled": False},
        } | edits

    def create(self, **edits):
        return Campaign.create(self.spec(**edits), self.db)

    def measure(self, points):
        return points.assign(y=10 * points["x"] / (12 + points["x"]) + self.rng.normal(0, 0.02, len(points)))

    def first_rows(self):
        return self.measure(pd.DataFrame({"x": np.linspace(0.5, 5.0, 10)}))

    def started(self, **edits):
        campaign = self.create(**edits)
        campaign.ingest(self.first_rows())
        return campaign

    def sheet(self, request):
        return self.measure(request.points).assign(run=[run.label for run in request.remaining])


@pytest.fixture
def bench(db):
    return Bench(db)
