"""Fit a guess to measurements: learn the noise, then find the covariance and the scores."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loop.errors import FitError
from loop.fitting import noise as noises
from loop.fitting.covariance import Decomposition, decompose, grouped
from loop.fitting.measurements import Floats, Measurements
from loop.fitting.model import Guess, Model
from loop.fitting.noise import Noise
from loop.fitting.optimiser import minimise, nearest_twin, swarm
from loop.fitting.rounding import Rounding
from loop.fitting.sampling import sample_rows
from loop.fitting.scores import (
    gaussian_misfit,
    in_nats,
    information_criteria,
    parameters_cost,
    takeuchi_trace,
)

EXACT_ROW = 2.0  # nats
SAMPLE_ROWS = 1200  # beyond these, the optimum is found on a sample and then corrected on all rows
CORRECTIONS = 4
WORK, FEWEST_FITS = 2e7, 4  # rows times finalists that one discovery may fit, and the least it gets
TRIAL_ROWS = 30_000


@dataclass(frozen=True, eq=False)
class _Fit:
    """Values, with the shape of the noise: its standard deviation goes as hypot(1, prediction / bend)."""

    values: Floats
    kind: str
    bend: float
    doubt: Noise | None = None  # the noise averaged over the shapes that it may have


@dataclass(frozen=True, eq=False)
class _Optimum:
    """A fit, linearised on all rows. The residuals have one common variance."""

    fit: _Fit
    prediction: Floats
    residual: Floats
    parts: Decomposition

    @cached_property
    def loss(self) -> float:
        return float(self.residual @ self.residual)

    @cached_property
    def pull(self) -> Floats:
        """The part of the residuals that the parameters could still absorb."""
        return self.residual @ self.parts.basis


class Fitter:
    """Fits equations to one set of measurements."""

    def __init__(
        self, data: Measurements, noise: str = "auto", criterion: str = "description_length"
    ) -> None:
        self.data, self.setting, self.criterion = data, noise if data.sigma is None else "given", criterion
        self.sample = data
        if len(data) > SAMPLE_ROWS:
            self.sample = data.take(sample_rows(data.x, SAMPLE_ROWS, np.random.default_rng(0)))
        y = data.y
        self.one_sign = bool((y > 0).all() or (y < 0).all())
        if self.setting == "lognormal" and not self.one_sign:
            raise FitError(
                "The noise is set to lognormal, but the target has zeros or both signs. Use relative or auto."
            )
        self.unit = float(np.abs(y).max()) or 1.0
        self.rounding = Rounding.of(y, noise)
        self.bends = noises.bends_for(y, 10)
        self.log_bend = float(self.bends[-1]) * 1e-7
        self._shape: _Fit | None = None

    def without(self, rows: list[int]) -> Fitter:
        kept = self.data.take(np.delete(np.arange(len(self.data)), rows))
        return type(self)(kept, self.setting, self.criterion)

    @property
    def affordable(self) -> int:
        """How many finalists may be fitted to all the rows."""
        return max(int(WORK / len(self.data)), FEWEST_FITS)

    def smaller(self) -> Fitter:
        """On a part of the rows that stands for all."""
        rows = sample_rows(self.data.x, TRIAL_ROWS, np.random.default_rng(0))
        return Fitter(self.data.take(rows), self.setting, self.criterion)

    def completed(self, model: Model) -> Model:
        """With the figures that are only reported, and too slow to find for every finalist."""
        return model

    def fit(self, guess: Guess, bend: float | None = None) -> Model | None:
        """None if the equation is undefined on the rows. `bend` is a first guess at the noise."""
        with np.errstate(all="ignore"):
            fit = self._learn(guess, self._first_bend(guess, bend))
            return None if fit is None else self._model(guess, fit)

    def adopt_noise(self, guess: Guess, bend: float) -> None:
        """Fit all later equations under this one's shape of noise, so that scores differ by form alone."""
        with np.errstate(all="ignore"):
            self._shape = self._learn(guess, self._first_bend(guess, bend))

    def _first_bend(self, guess: Guess, bend: float | None) -> float:
        if self.setting in ("constant", "given"):
            return math.inf
        if self.setting != "auto":
            return self.log_bend if self.one_sign else self.bends[-1]
        return bend or (self.bend_of(guess.noise) if isinstance(guess, Model) else math.inf)

    def bend_of(self, noise: Noise) -> float:
        if self.setting == "given" or noise.kind == "constant" or not noise.relative:
            return math.inf
        if noise.kind == "lognormal":
            return self.log_bend
        return max(noise.constant / noise.relative, self.log_bend)

    def explore(self, guess: Guess, seed: int) -> Model | None:
        """The better of a fit from the guess's values and fits from a particle swarm's."""
        data, known = self.sample, isinstance(guess, Model)
        best = self.fit(guess)
        if not len(guess.values):
            return best
        bends = [self.bend_of(best.noise) if best else math.inf]
        if not known and self.setting not in ("constant", "given") and self.one_sign:
            bends = [math.inf, self.log_bend]
        for bend in bends:
            weights = np.broadcast_to(self.weights(data, bend), len(data))
            with np.errstate(all="ignore"):
                rng = np.random.default_rng(seed)
                values = swarm(
                    guess.template,
                    guess.values,
                    data.x,
                    data.y,
                    weights,
                    bend,
                    guess.bounds,
                    rng,
                    blind=not known,
                )
            if best is None or not np.allclose(values, best.values, rtol=1e-3, atol=0):
                other = self.fit(replace(guess, values=values), bend)
                if other and (best is None or other.misfit_nats < best.misfit_nats - 0.01):
                    best = other
        if best is None or known:
            return best
        weights = 1 / best.noise.std(best.value(data.x)) if data.sigma is None else 1 / data.sigma
        twin = nearest_twin(guess.template, best.values, guess.values, data.x, weights, guess.bounds)
        return best if twin is best.values else self.fit(replace(best, values=twin)) or best

    def weights(self, data: Measurements, bend: float) -> Floats | float:
        return 1 / data.sigma if data.sigma is not None else 1 / self.unit if math.isinf(bend) else 1.0

    def _minimise(self, guess: Guess, start: Floats, weights: Floats | float, bend: float) -> Floats | None:
        data = self.sample
        tolerance = 1e-14 if guess.hypothesis else 1e-3 / len(data)
        values, loss = minimise(guess.template, start, data.x, data.y, weights, bend, guess.bounds, tolerance)
        return values if loss < math.inf else None

    def _learn(self, guess: Guess, bend: float) -> _Fit | None:
        """Alternate between the values and the noise. Weights come from predictions, never from readings."""
        data, setting = self.sample, self.setting
        values = self._minimise(guess, guess.values, self.weights(data, bend), bend)
        if values is None:
            return None
        if setting in ("constant", "given", "lognormal"):
            return _Fit(values, setting, bend)
        fit = None
        for attempt in range(6):
            prediction, jacobian = guess.template.linearise(values, data.x)
            if not (np.isfinite(prediction).all() and np.isfinite(jacobian).all()):
                return fit
            shape = self._noise_shape(values, prediction, jacobian) if fit is None or attempt < 3 else fit
            weights = (
                self.weights(data, math.inf)
                if shape.kind == "constant"
                else 1 / np.hypot(shape.bend, prediction)
            )
            values = self._minimise(guess, values, weights, math.inf)
            if values is None:
                return fit
            fit = replace(shape, values=values)
            change = (guess.template.value(values, data.x) - prediction) * weights
            if change @ change < 0.02 * np.mean(((data.y - prediction) * weights) ** 2):
                break
        if fit and setting == "auto" and fit.kind != "constant" and self.one_sign:
            return self._or_lognormal(guess, fit)
        return fit

    def _noise_shape(self, values: Floats, prediction: Floats, jacobian: Floats) -> _Fit:
        bends = np.append(math.inf, self.bends)
        kinds = ["constant", *["mixed"] * (len(bends) - 2), "relative"]
        residual, (n, k) = self.sample.y - prediction, jacobian.shape
        if n - k < 3 or np.abs(residual).max() <= max(self.rounding.finest, 1e-12 * self.unit):
            best = -1 if self.setting == "relative" else 0
            return _Fit(values, kinds[best], float(bends[best]))
        jacobian = jacobian / np.maximum(np.abs(jacobian).max(axis=0, initial=0.0), 1e-300)
        rounding = self.rounding.at(self.sample.y)
        nats, constants = noises.restricted_fits(prediction, residual, jacobian, bends, rounding)
        nats += [noises.CHARGE[kind] for kind in kinds]
        if self.setting == "relative":
            # Next to a zero crossing, the curve's own error outweighs purely relative noise.
            nats[: -1 if self.one_sign else 1] = math.inf
            kinds = ["relative"] * len(kinds)
        best = int(np.argmax(bends <= self._shape.bend) if self._shape else nats.argmin())
        best = -1 if self._shape and self._shape.kind == "lognormal" else best
        doubt = noises.averaged(nats, constants, bends) if self.sample is self.data else None
        return _Fit(values, kinds[best], float(bends[best]), doubt)

    def _or_lognormal(self, guess: Guess, fit: _Fit) -> _Fit:
        """Log-normal where the likelihood says so. The larger the scatter, the less evidence that takes."""
        if self._shape and self._shape.kind != "lognormal":
            return fit
        data = self.sample
        prediction = guess.template.value(fit.values, data.x)
        scatter = float(np.std(np.log(data.y / prediction)))
        if not scatter > 0.05 or (values := self._minimise(guess, fit.values, 1.0, self.log_bend)) is None:
            return fit
        other = _Fit(values, "lognormal", self.log_bend, fit.doubt)
        nats = [self._misfit(data, f, guess.template.value(f.values, data.x))[0] for f in (fit, other)]
        prior = min(20 * (scatter - 0.15), 3.0) + noises.CHARGE[fit.kind] - noises.CHARGE[other.kind]
        return other if self._shape or nats[1] - prior < nats[0] else fit

    def _residuals(self, data: Measurements, fit: _Fit, prediction: Floats) -> tuple[Floats, Floats]:
        """Residuals of one common variance, and how much each changes with its prediction."""
        if data.sigma is not None:
            slope = 1 / data.sigma
        elif fit.kind == "lognormal":
            return np.log(data.y / prediction), 1 / prediction
        elif fit.kind == "constant":
            slope = np.full(len(data), 1 / self.unit)
        else:
            slope = 1 / np.hypot(fit.bend, prediction)
        return (data.y - prediction) * slope, slope

    def _misfit(self, data: Measurements, fit: _Fit, prediction: Floats) -> tuple[float, float]:
        """The negative log likelihood, and the least variance that the residuals are granted."""
        residual, slope = self._residuals(data, fit, prediction)
        slope = np.abs(1 / data.y if fit.kind == "lognormal" else slope)
        least = (self.rounding.at(data.y) * slope).max()
        floor = 1.0 if fit.kind == "given" else max(least, 1e-14) ** 2
        misfit = gaussian_misfit(float(residual @ residual), len(data), floor)
        return misfit - float(np.log(slope).sum()), floor

    def _linearised(self, guess: Guess, fit: _Fit) -> _Optimum | None:
        prediction, jacobian = guess.template.linearise(fit.values, self.data.x)
        residual, slope = self._residuals(self.data, fit, prediction)
        jacobian *= slope[:, None]
        if not (np.isfinite(residual).all() and np.isfinite(jacobian).all()):
            return None
        return _Optimum(fit, prediction, residual, decompose(jacobian))

    def _on_all_rows(self, guess: Guess, fit: _Fit) -> _Optimum | None:
        """The sample's optimum, corrected by a few Gauss-Newton steps."""
        here = self._linearised(guess, fit)
        for _ in range(CORRECTIONS if self.sample is not self.data else 0):
            if here is None or here.pull @ here.pull < 1e-3 * here.residual.var():
                break
            moved = here.fit.values + here.parts.root[:, : here.parts.rank] @ here.pull
            moved = moved if guess.bounds is None else np.clip(moved, *guess.bounds)
            there = self._linearised(guess, replace(fit, values=moved))
            if there is None or there.loss > 1.01 * here.loss:
                break
            here = there
        return here

    def _model(self, guess: Guess, fit: _Fit) -> Model | None:
        if (optimum := self._on_all_rows(guess, fit)) is None:
            return None
        values, parts = optimum.fit.values, optimum.parts
        misfit, floor = self._misfit(self.data, optimum.fit, optimum.prediction)
        variance, dof = self._variance(optimum, floor)
        root, noise, dof = self._uncertainty(optimum, variance, dof, floor)
        criteria = self._criteria(guess, optimum, misfit, variance, floor)
        if not (math.isfinite(criteria["description_length"]) and np.isfinite(root).all()):
            return None
        # A parameter is loose if others can stand in for it and its error is as large as itself.
        loose = (parts.inflation > 30) & (np.hypot.reduce(root, axis=1, initial=0.0) > np.abs(values))
        return Model(
            template=guess.template,
            values=values,
            cost=guess.cost,
            hypothesis=guess.hypothesis,
            bounds=guess.bounds,
            root=root,
            determined=tuple((np.array(parts.determined, bool) & ~loose).tolist()),
            noise=noise,
            dof=dof,
            n_rows=len(self.data),
            rss=float(((self.data.y - optimum.prediction) ** 2).sum()),
            misfit_nats=misfit,
            criteria=criteria,
            score=in_nats(criteria, self.criterion),
        )

    def _variance(self, optimum: _Optimum, floor: float) -> tuple[float, float]:
        """The residuals' variance, and the degrees of freedom behind it."""
        dof = float(max(len(self.data) - optimum.parts.rank, 1))
        # The user's sigmas stand, unless the scatter is clearly larger than they allow.
        if self.data.sigma is not None and optimum.loss < dof + 4 * math.sqrt(2 * dof) + 4:
            return 1.0, math.inf
        return max(optimum.loss / dof, floor), dof

    def _uncertainty(
        self, optimum: _Optimum, variance: float, dof: float, floor: float
    ) -> tuple[Floats, Noise, float]:
        """The covariance's root, the noise and the degrees of freedom, allowing for groups and for doubt."""
        fit, prediction, parts, scale = optimum.fit, optimum.prediction, optimum.parts, math.sqrt(variance)
        root, noise = parts.root * scale, self._noise(fit, scale, prediction)
        if self.data.groups is not None:
            widen, group_dof, between, total = grouped(
                parts.basis, optimum.residual / scale, self.data.groups
            )
            root[:, : parts.rank] @= widen
            noise = self._noise(fit, math.sqrt(max(variance * total, floor)), prediction)
            return root, replace(noise, between=float(between)), min(dof, group_dof)
        # The doubt is that of the free optimum, which a fit that ends on a bound is far from.
        if fit.doubt and variance > floor and optimum.pull @ optimum.pull < optimum.loss / 10:
            ratios = fit.doubt.std(prediction) / noise.std(prediction)
            root[:, : parts.rank] @= np.transpose(np.linalg.qr(parts.basis * ratios[:, None], "r"))
            noise = replace(fit.doubt, kind=fit.kind)
        return root, noise, dof

    def _criteria(
        self, guess: Guess, optimum: _Optimum, misfit: float, variance: float, floor: float
    ) -> dict[str, float]:
        fit, loss, sigma = optimum.fit, optimum.loss, self.data.sigma
        n, k = len(self.data), len(fit.values)
        cost = guess.cost + noises.CHARGE[fit.kind]
        cost += parameters_cost(k, n, 0 if guess.hypothesis else guess.template.size)
        if guess.hypothesis is None:
            cost += guess.template.contortion(fit.values, self.sample.x[:: 1 + len(self.sample) // 512])
        if sigma is None and loss < 1e-10 * n * floor:
            # Rounding would leave something, so the numbers are exact: each spare one bears the form out.
            cost -= EXACT_ROW * max(len(np.unique(self.sample.x, axis=0)) - k - 1, 0)
        likelihood, likeliest = misfit, max(loss / n, floor)
        if sigma is not None:
            likelihood, likeliest = 0.5 * loss + float(np.log(sigma * math.sqrt(2 * math.pi)).sum()), 1.0
        curvature = self._curvature(guess, optimum, math.sqrt(variance))
        z = optimum.residual / math.sqrt(likeliest)
        trace = takeuchi_trace(optimum.parts.basis, z, curvature, fit.kind != "given")
        others = information_criteria(likelihood, k + noises.N_PARAMETERS[fit.kind], trace, n)
        return {"description_length": misfit + cost, **others}

    def _noise(self, fit: _Fit, scale: float, prediction: Floats) -> Noise:
        if self.data.sigma is not None:
            given = noises.describing(self.data.sigma, prediction)
            return Noise("given", given.constant * scale, given.relative * scale)
        if fit.kind == "constant":
            return Noise(fit.kind, scale * self.unit, 0.0)
        return Noise(fit.kind, 0.0 if fit.kind == "lognormal" else scale * fit.bend, scale)

    def _curvature(self, guess: Guess, optimum: _Optimum, scale: float) -> Floats:
        """Σ residual · ∇²prediction, in coordinates where JᵀJ is the identity. It fades as rows grow."""
        fit, residual, parts = optimum.fit, optimum.residual, optimum.parts
        directions = parts.root[:, : parts.rank]
        curvature = np.zeros((parts.rank, parts.rank))
        if self.sample is not self.data:
            return curvature
        _, slope = self._residuals(self.data, fit, optimum.prediction)
        step = 1e-4 * scale
        for row, direction in zip(curvature, directions.T, strict=True):
            prediction, jacobian = guess.template.linearise(fit.values + step * direction, self.data.x)
            weights = 1 / prediction if fit.kind == "lognormal" else slope
            row[:] = ((residual * weights) @ jacobian @ directions - optimum.pull) / step
        return curvature
