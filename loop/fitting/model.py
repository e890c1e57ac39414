"""A model: an equation fitted to measurements, with covariance, noise and score."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from loop.equations.equation import Equation
from loop.equations.printing import for_sympy, rounded, write
from loop.errors import FitError
from loop.fitting.covariance import effective_dof
from loop.fitting.display import Displayed
from loop.fitting.measurements import Floats, Measurements
from loop.fitting.noise import Noise
from loop.fitting.optimiser import minimise

if TYPE_CHECKING:
    import sympy

LEVEL = 0.95


@dataclass(frozen=True)
class Parameter:
    name: str
    value: float
    stderr: float
    low: float
    high: float
    determined: bool  # False: the data do not pin it down


class Prediction(NamedTuple):
    """The curve with its 95% interval, and the 95% interval of one new measurement."""

    value: Floats
    low: Floats
    high: Floats
    prediction_low: Floats
    prediction_high: Floats


@dataclass(frozen=True, eq=False)
class Guess:
    """An equation to fit, and where to start."""

    template: Equation
    values: Floats
    cost: float = 0.0  # nats for the form, without its parameters
    hypothesis: str | None = None
    bounds: Floats | None = None  # (2, n_parameters)
    shared: tuple[str, ...] = ()  # with systems: parameters that are known to be the same in all
    starts: Floats | None = None  # and (n_starts, n_parameters), values that suited some of them


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(Guess, Displayed):
    """Intervals assume that the form is right and nearly linear in its parameters near the fit."""

    root: Floats  # (n_parameters, n_parameters); the covariance is root @ root.T
    determined: tuple[bool, ...]
    noise: Noise
    dof: float  # behind the covariance
    n_rows: int
    rss: float
    misfit_nats: float  # the negative log likelihood
    criteria: dict[str, float]
    score: float  # what it is ranked by, in nats

    @property
    def key(self) -> str:
        return self.template.text

    @property
    def form(self) -> str:
        return self.template.text

    @property
    def size(self) -> int:
        return self.template.size

    @property
    def equation(self) -> str:
        return for_sympy(self._written([repr(value) for value in self.values.tolist()]))

    @property
    def display(self) -> str:
        # Constants that trade against each other need more digits than each one's own error suggests.
        with np.errstate(all="ignore"):
            given_others = 1 / np.hypot.reduce(np.linalg.pinv(self.root / self._errors[:, None]), axis=0)
        errors = self._errors * np.minimum(np.nan_to_num(3 * given_others, nan=1.0), 1.0)
        return self._written(list(map(rounded, self.values.tolist(), errors.tolist())))

    def _written(self, numbers: list[str]) -> str:
        return write(self.template.expression, self.template.variables, numbers)

    def sympy(self, system: object = None) -> sympy.Expr:
        from loop.equations.symbolic import to_sympy

        if system is not None:
            raise FitError(f"There is no system '{system}': the rows were not fitted as similar systems.")
        return to_sympy(self.template, dict(zip(self.template.parameters, self.values.tolist(), strict=True)))

    def __repr__(self) -> str:
        return f"Model({self.display})"

    @cached_property
    def _errors(self) -> Floats:
        return np.maximum(np.hypot.reduce(self.root, axis=1, initial=0.0), 1e-300)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        errors = np.where(self._singular, math.inf, self._errors)
        lows, highs = (self.values + sign * quantile(self.dof) * errors for sign in (-1, 1))
        if self.bounds is not None:
            lows, highs = np.maximum(lows, self.bounds[0]), np.minimum(highs, self.bounds[1])
        columns = (self.values.tolist(), errors.tolist(), lows.tolist(), highs.tolist(), self.determined)
        return tuple(map(Parameter, self.template.parameters, *columns))

    @property
    def _singular(self) -> Floats:
        return ~np.array(self.determined, bool) & (self._errors > 1e3 * np.abs(self.values))

    @property
    def covariance(self) -> Floats:
        return self.root @ self.root.T

    def value(self, x: Floats) -> Floats:
        return self.template.value(self.values, x)

    def whose(self, point: Floats) -> str:
        """Words to follow a point's settings, where it also names a system."""
        return ""

    def scatter(self, x: Floats, value: Floats) -> Floats:
        """The standard deviation of one measurement at x, where its true value is `value`."""
        return self.noise.std(value)

    def widened(self, overlap: float, by: float) -> Self:
        return replace(self, root=self.root * by, noise=replace(self.noise, overlap=overlap))

    def loadings(self, x: Floats) -> tuple[Floats, Floats]:
        """The value at x, and L (n_points, n_parameters) such that its covariance is L @ L.T."""
        value, jacobian = self.template.linearise(self.values, x)
        with np.errstate(all="ignore"):
            return value, jacobian @ self.root

    def uncertainty(self, x: Floats) -> tuple[Floats, Floats]:
        """The value at x, and its standard error."""
        value, loadings = self.loadings(x)
        return value, np.hypot.reduce(loadings, axis=1, initial=0.0)

    def predict(self, x: Floats) -> Prediction:
        with np.errstate(all="ignore"):
            value, curve = self.uncertainty(x)
            noise = self.scatter(x, value)
            new, dof = np.hypot(curve, noise), np.asarray(self.dof)
            if (within_dof := self.n_rows - len(self.values)) > self.dof:  # rows err in groups
                within = (1 - self.noise.between) * (noise / new) ** 2
                dof = effective_dof([1 - within, within], [self.dof, within_dof])
            halves = [quantile(self.dof) * curve, quantile(dof) * new]
            if self.noise.kind == "lognormal":
                ends = [
                    value * np.exp(sign * half / np.abs(value) * np.sign(value))
                    for half in halves
                    for sign in (-1, 1)
                ]
            else:
                ends = [value + sign * half for half in halves for sign in (-1, 1)]
        return Prediction(value, *ends)

    def standardised(self, data: Measurements) -> Floats:
        """Residuals over their noise; huge where the model is undefined."""
        prediction = self.value(data.x)
        with np.errstate(all="ignore"):
            std = self.scatter(data.x, prediction) if data.sigma is None else data.sigma
            return np.nan_to_num(self.noise.residual(data.y, prediction) / std, nan=1e6).clip(-1e6, 1e6)

    def imitate(self, x: Floats, values: Floats, std: Floats) -> float:
        """The chi-square that is left when this form is refitted to other values."""
        with np.errstate(all="ignore"):
            return minimise(
                self.template, self.values, x, values, 1 / std, bounds=self.bounds, tolerance=1e-5
            )[1]

    def to_json(self) -> dict[str, Any]:
        stored = {field.name: getattr(self, field.name) for field in fields(self)}
        del stored["starts"]
        return plain(stored | {"template": self.template.to_json(), "noise": asdict(self.noise)})

    @classmethod
    def from_json(cls, stored: dict[str, Any], **more: Any) -> Self:
        k = len(stored["values"])
        more |= {name: float(stored[name]) for name in ("cost", "dof", "rss", "misfit_nats", "score")}
        return cls(
            template=Equation.from_json(stored["template"]),
            values=np.array(stored["values"], float),
            hypothesis=stored["hypothesis"],
            bounds=None if stored["bounds"] is None else np.array(stored["bounds"], float),
            shared=tuple(stored["shared"]),
            root=np.array(stored["root"], float).reshape(k, k),
            determined=tuple(stored["determined"]),
            noise=Noise(**stored["noise"]),
            n_rows=stored["n_rows"],
            criteria={name: float(value) for name, value in stored["criteria"].items()},
            **more,
        )


def quantile(dof: float | Floats) -> Floats:
    return stdtrit(np.minimum(dof, 1e9), 0.5 + LEVEL / 2)


def plain(value: Any) -> Any:
    """As strict JSON, which has no infinity: such a number becomes the text that float() reads."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
