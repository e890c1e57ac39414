"""A simulated lab that turns the loop with hypotheses alone."""

from dataclasses import dataclass, field

import numpy as np

from loop.design.planner import plan
from loop.design.policy import Policy
from loop.design.requests import PastRequest
from loop.design.space import Space, Variable
from loop.design.verdicts import judge
from loop.discovery.discover import discover
from loop.discovery.settings import Hypothesis, Settings
from loop.fitting.measurements import Measurements

LINE = Space((Variable("x", 0.0, 10.0),))


def fit(data, *equations, noise="auto", earlier=()):
    hypotheses = tuple(h if isinstance(h, Hypothesis) else Hypothesis(h, h) for h in equations)
    return discover(data, Settings(enabled=False, hypotheses=hypotheses, noise=noise), earlier=earlier)


def nothing(space):
    return Measurements(space.names, np.empty((0, len(space.names))), np.empty(0))


def past(ask, status="open", rows=(), verdict=None):
    key = ask.models[0].key if ask.models else None
    return PastRequest(
        ask.purpose, status, ask.points, ask.region, np.array(rows, dtype=np.intp), key, verdict
    )


@dataclass
class Lab:
    law: object  # (x, each row's number in time) -> exact values
    equations: tuple
    space: Space = LINE
    policy: Policy = field(default_factory=Policy)
    sigma: float = 0.1
    relative: float = 0.0
    noise: str = "auto"

    def __post_init__(self):
        self.rng = np.random.default_rng([self.policy.seed, 77])
        self.data, self.history, self.plans, self.discovery = nothing(self.space), [], [], None

    def measure(self, x):
        rows = len(self.data) + np.arange(len(x))
        exact = self.law(x, rows)
        y = exact + self.rng.normal(0, np.hypot(self.sigma, self.relative * exact))
        self.data = Measurements(self.space.names, np.r_[self.data.x, x], np.r_[self.data.y, y])
        return rows

    def start(self, low, high, count=20):
        self.measure(self.rng.uniform(low, high, (count, len(self.space.names))))
        return self

    def plan(self, **options):
        earlier = self.discovery.models if self.discovery else ()
        self.discovery = fit(self.data, *self.equations, noise=self.noise, earlier=earlier)
        return plan(self.data, self.discovery, self.space, self.policy, self.history, **options)

    def answer(self, ask):
        rows = self.measure(ask.points)
        self.history.append(past(ask, "fulfilled", rows, judge(ask.models, self.data.take(rows))))

    def run(self, batches=12):
        """The last plan."""
        for turn in range(batches + 1):
            self.plans.append(now := self.plan())
            if now.ask is None or turn == batches:
                break
            self.answer(now.ask)
        return now

    @property
    def states(self):
        return [each.state for each in self.plans]
