"""A simulated lab that measures a known law, and judges models against it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from loop.campaign.data import with_systems
from loop.campaign.snapshot import Snapshot
from loop.design import systems
from loop.design.candidates import Bench, find_candidates
from loop.design.space import Space
from loop.design.wording import setting_of
from loop.equations.equation import Equation
from loop.equations.spelling import did_you_mean
from loop.errors import CampaignError
from loop.fitting.measurements import Floats, Measurements
from loop.fitting.model import Model
from loop.fitting.noise import Noise
from loop.spec import Spec

SIGMA, GROUP = "simulated sigma", "simulated group"  # No variable can have these names.
# A model matches if it misses the law by no more than this many times the noise of one reading.
RMS_MISS, WORST_MISS = 1.0, 3.0
SAME_FORM = 1e-3  # the rms miss that is left, in the same unit, once its constants are refitted to the law


@dataclass(frozen=True, eq=False)
class Law:
    equation: Equation  # in the variables, then the systems' properties
    noise: Noise

    @classmethod
    def read(cls, text: str, spec: Spec, noise: Noise) -> Law:
        left, equals, right = text.partition("=")
        equation = Equation.parse(
            right if equals and left.strip() == spec.target.name else text, spec.recorded
        )
        if equation.parameters:
            unknown, kind = equation.parameters[0], "a variable" + " or a property" * bool(spec.systems)
            raise CampaignError(
                f"The law has {unknown}, which is not {kind} ({', '.join(spec.recorded)})."
                + (did_you_mean(unknown, spec.recorded) or " Write every constant as a number.")
            )
        return cls(equation, noise)

    def value(self, points: pd.DataFrame) -> Floats:
        x = np.array(points[list(self.equation.variables)], dtype=float, order="C")
        value = self.equation.value((), x)
        if np.isnan(value).any():
            raise CampaignError(
                f"The law is undefined at {setting_of(self.equation.variables, x[np.isnan(value)][0])}. "
                "Give one that holds at the measurements and over the ranges, or narrow the ranges."
            )
        return value


def points_at(x: Floats, spec: Spec, start: Measurements) -> pd.DataFrame:
    """Rows of x as a request would give them."""
    points = pd.DataFrame(x[:, : len(spec.names)], columns=spec.names)
    if start.systems is None:
        return points
    numbers = x[:, -1].astype(np.intp)
    for name, values in start.systems.properties.items():
        points[name] = values[numbers]
    return with_systems(points, np.array(start.systems.labels, object)[numbers], spec)


def choose_noise(stated: float | str | None, snapshot: Snapshot) -> tuple[Noise, str]:
    """The lab's noise, and where it was taken from."""
    target, sigmas = snapshot.spec.target, snapshot.data.measurements.sigma
    if stated is not None:
        return _read_noise(str(stated).strip(), lognormal=target.noise == "lognormal"), "as stated"
    if isinstance(target.sigma, float):
        return Noise("constant", target.sigma, 0.0), "the spec's sigma"
    if snapshot.last_fit:
        noise = snapshot.last_fit.discovery.leader.noise
        kind = ("mixed" if noise.relative else "constant") if noise.kind == "given" else noise.kind
        return replace(noise, kind=kind, overlap=1.0), "the leader's"
    if sigmas is not None and len(sigmas):
        return Noise("constant", float(np.median(sigmas)), 0.0), "the measurements' median sigma"
    raise CampaignError(
        "Nothing tells yet how noisy the readings are. State it: --noise 5% of each reading, "
        f"or --noise 0.1 in the units of {target.name}."
    )


def _read_noise(text: str, *, lognormal: bool) -> Noise:
    try:
        size = float(text.removesuffix("%"))
    except ValueError:
        size = math.nan
    if not 0 < size < math.inf:
        raise CampaignError(f"The noise must be above zero, and written like 5% or 0.1, not '{text}'.")
    if text.endswith("%"):
        return Noise("lognormal" if lognormal else "relative", 0.0, size / 100)
    return Noise("constant", size, 0.0)


class Truth:
    """The law at feasible settings drawn evenly over the ranges, and over the systems measured so far."""

    def __init__(self, law: Law, spec: Spec, space: Space, start: Measurements) -> None:
        space = systems.with_systems(space, start) if start.systems else space
        bench = Bench(replace(space, max_step=None), start.x, ())
        candidates = find_candidates(bench, None, 1, np.random.default_rng(0))
        # An undefined law is refused before any search.
        law.value(points_at(np.r_[start.x, candidates.x], spec, start))
        rng = np.random.default_rng(0)
        self.x = as_they_come(space, candidates.x[candidates.even], rng)
        self.values = law.value(points_at(self.x, spec, start))
        self.std = law.noise.std(self.values)
        if self.values.min() <= 0 <= self.values.max():  # Relative noise vanishes where the law does.
            self.std = np.maximum(self.std, np.median(self.std))
        if not self.std.all():
            raise CampaignError(
                "The law is zero over most of the ranges. State the noise as a number, not in %."
            )

    def compare(self, model: Model) -> tuple[float, bool]:
        """The model's rms miss in units of the noise, and whether it matches."""
        with np.errstate(all="ignore"):
            misses = np.abs(model.value(self.x) - self.values) / self.std
            rms = float(np.nan_to_num(np.sqrt(np.mean(misses**2)), nan=math.inf, posinf=math.inf))
        return rms, bool(rms <= RMS_MISS and misses.max() <= WORST_MISS)

    def has_form(self, model: Model) -> bool:
        return model.imitate(self.x, self.values, self.std) <= SAME_FORM**2 * len(self.x)


def as_they_come(space: Space, x: Floats, rng: np.random.Generator) -> Floats:
    """What cannot be set falls anywhere in its range."""
    return np.where(space.controllable, x, space.draw(rng.random(x.shape)))


class SimulatedLab:
    """Its tables hold the points, the target, SIGMA and GROUP. Each request is a group of its own."""

    def __init__(self, law: Law, spec: Spec, space: Space, seed: int) -> None:
        self._law, self._spec, self._space = law, spec, space
        self._rng = np.random.default_rng([seed, 1])
        self._offsets: dict[object, float] = {}  # what the rows of a group share, in standard deviations
        self._requests = 0

    def __call__(self, points: pd.DataFrame) -> pd.DataFrame:
        self._requests += 1
        points, names = points.copy(), list(self._spec.names)
        points[names] = as_they_come(self._space, points[names].to_numpy(dtype=float), self._rng)
        return self.measure(points, [f"request {self._requests}"] * len(points))

    def measure(self, points: pd.DataFrame, groups: list[str]) -> pd.DataFrame:
        spec, noise, exact, rows = self._spec, self._law.noise, self._law.value(points), points.copy()
        grouping = [name for name in rows if spec.header(name) == spec.target.group]
        labels = rows[grouping[0]].astype(str).tolist() if grouping else groups
        shared = np.array([self._offsets.setdefault(label, self._rng.normal()) for label in labels])
        own = self._rng.normal(size=len(rows))
        errors = math.sqrt(noise.between) * shared + math.sqrt(1 - noise.between) * own
        std = noise.std(exact)
        y = exact * np.exp(noise.relative * errors) if noise.kind == "lognormal" else exact + std * errors
        # A sigma has to be above zero, even where relative noise vanishes.
        sigma = np.where(std > 0, std, std[std > 0].min() if std.any() else 1.0)
        return rows.assign(**{spec.target.name: y, SIGMA: sigma, GROUP: labels})
