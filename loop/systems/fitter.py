"""Fit a guess to similar systems: each alone, then together, sharing the parameters that do not vary."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from loop.fitting.fit import FEWEST_FITS, WORK, Fitter
from loop.fitting.measurements import Floats, Indices, Measurements, Systems
from loop.fitting.model import Guess, Model
from loop.fitting.noise import N_PARAMETERS, Noise, describing
from loop.fitting.optimiser import minimise_from, nearest_twin, swarm
from loop.fitting.scores import few_rows_cost, in_nats, information_criteria, parameters_cost
from loop.systems.groups import allowing_for_groups
from loop.systems.hidden import count_hidden, parameter_loss
from loop.systems.joint import Joint, slopes, to_coordinates
from loop.systems.model import SystemsModel, member_roots
from loop.systems.population import Evidence, Population, Posterior, inverse
from loop.systems.scatter import Scatter, learn_scatter

SYSTEM_ROWS = 400  # of each system, for its fit alone
SLOWER, SYSTEM_WORK = 5, 60  # a joint fit against a plain one; and a system's own overhead, in rows
TRIAL_SYSTEMS, TRIAL_ROWS = 100, 200
MAX_STARTS = 12
SWARMED = 3  # the systems that fit worst, or for a hypothesis the first, get a particle swarm
ALONE = 4.0  # a system that knows itself this many times better than the population does is left to its rows
FAINT = 1e-4  # the population's weight in such a system
FINEST = 1e-6  # the least noise, as a share of the signal: below it, the population is lost in rounding
POOLED = (
    "No system has more rows than there are parameters to vary, so all are shared, and the systems' "
    "differences count as noise. Measure more of each, give sigma, or name a hypothesis's shared parameters."
)


class SystemsFitter(Fitter):
    def __init__(
        self, data: Measurements, noise: str = "auto", criterion: str = "description_length"
    ) -> None:
        super().__init__(data, noise, criterion)
        if not data.y.all():
            # Readings of exactly zero are cut off, and would pass for rows with no noise.
            self.bends = np.unique(np.maximum(self.bends, 0.2 * np.abs(data.y).mean() or 1.0))[::-1]
        self.rows = data.by_system()
        self.sorted, self.counts = data.take(np.concatenate(self.rows)), np.array(list(map(len, self.rows)))
        self.thinned = [data.take(rows[:: 1 + len(rows) // SYSTEM_ROWS]) for rows in self.rows]

    @property
    def affordable(self) -> int:
        return max(int(WORK / SLOWER / (len(self.data) + SYSTEM_WORK * len(self.rows))), FEWEST_FITS)

    def smaller(self) -> Fitter:
        rng = np.random.default_rng(0)
        fullest = np.lexsort([rng.random(len(self.rows)), -np.minimum(self.counts, TRIAL_ROWS)])
        chosen = [rng.permutation(self.rows[system])[:TRIAL_ROWS] for system in fullest[:TRIAL_SYSTEMS]]
        part = self.data.take(np.concatenate(chosen))
        part.x[:, -1] = np.repeat(np.arange(len(chosen)), list(map(len, chosen)))
        part = replace(part, systems=Systems(tuple(map(str, range(len(chosen))))))
        return SystemsFitter(part, self.setting, self.criterion)

    def completed(self, model: Model) -> Model:
        assert isinstance(model, SystemsModel)
        if "L" in model.criteria:
            return model
        l2 = parameter_loss(model.members[self.counts > 0])
        return replace(model, criteria=model.criteria | {"L2": l2, "L": model.criteria["L1"] + l2})

    def fit(self, guess: Guess, bend: float | None = None) -> Model | None:
        return self._attempt(guess, self._first_bend(guess, bend), None)

    def adopt_noise(self, guess: Guess, bend: float) -> None:
        """Each form learns its own: among many systems the shape is seldom in doubt."""

    def explore(self, guess: Guess, seed: int) -> Model | None:
        fits = [self._attempt(guess, self._first_bend(guess, None), np.random.default_rng(seed))]
        if not isinstance(guess, Model) and self.setting == "auto" and self.one_sign:
            fits.append(self._attempt(guess, self.log_bend, np.random.default_rng(seed)))
        return min(filter(None, fits), key=lambda model: round(model.score, 1), default=None)

    def _attempt(self, guess: Guess, bend: float, rng: np.random.Generator | None) -> Model | None:
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            members = self._each_alone(guess, bend, rng)
            return None if members is None else self._together(guess, members)
        return None

    def _each_alone(self, guess: Guess, bend: float, rng: np.random.Generator | None) -> Floats | None:
        """Each system's optimum, from values that suited others. One with too few rows gets the median."""
        template, k = guess.template, len(guess.values)
        starts = guess.members if isinstance(guess, SystemsModel) else guess.starts
        starts = guess.values[None] if starts is None else starts[:: 1 + (len(starts) - 1) // MAX_STARTS]
        able = np.flatnonzero(self.counts >= min(k + 1, self.counts.max()))
        members, rates = np.tile(guess.values, (len(self.rows), 1)), np.full(len(self.rows), math.inf)

        def fit_alone(system: int, starts: Floats, *, swarmed: bool = False) -> None:
            data = self.thinned[system]
            rows = (
                data.settings,
                data.y,
                np.broadcast_to(self.weights(data, bend), len(data)),
                bend,
                guess.bounds,
            )
            if swarmed and rng and k:
                starts = swarm(template, starts[0], *rows, rng, blind=True)[None]
            values, loss = minimise_from(template, starts, *rows)
            if loss / len(data) < 0.999 * rates[system]:
                members[system], rates[system] = values, loss / len(data)

        if guess.hypothesis and not isinstance(guess, Model):
            first = able[np.argsort(-self.counts[able], kind="stable")[:SWARMED]]
            for system in first:
                fit_alone(system, starts)
                fit_alone(system, starts, swarmed=True)
            starts = members[first]
        for system in able.tolist():
            fit_alone(system, starts)
        for system in able[np.argsort(-rates[able])[:SWARMED]] if rng else ():
            if not rates[system] < 2 * np.median(rates[able]):
                fit_alone(system, members[system][None], swarmed=True)
        if np.isinf(rates[able]).any():
            return None
        self._align(guess, members, able)
        members[np.isinf(rates)] = np.median(members[able], axis=0)
        return members

    def _align(self, guess: Guess, members: Floats, able: Indices) -> None:
        """Swapped terms or signs give the same curve, but would pass for variation between systems."""
        centre = guess.values if guess.hypothesis and not isinstance(guess, Model) else None
        for system in able if members.shape[1] > 1 else ():
            if centre is not None and system != able[0]:
                centre = members[able[0]]
            aim = np.median(members[able[:50]], axis=0) if centre is None else centre
            ratios = members[system] / aim
            if centre is not None or (ratios < 0).any() or (np.abs(np.log(ratios)) > 1.5).sum() > 1:
                data = self.thinned[system]
                weights = np.full(len(data), 1e4 / (np.ptp(data.y) or 1.0))
                members[system] = nearest_twin(
                    guess.template, members[system], aim, data.settings, weights, guess.bounds
                )

    def _scatter(self, prediction: Floats, n_varying: float) -> tuple[Scatter, Floats]:
        """The noise, and each row's standard deviation."""
        data, dof = self.sorted, np.maximum(self.counts - n_varying, 0.0)
        residual, rounding = data.y - prediction, max(self.rounding.finest, 1e-13 * self.unit)
        shapes, signal = [(self.setting, math.inf)], np.minimum(np.abs(prediction), np.ptp(data.y))
        if data.sigma is not None:
            chi = float(((residual / data.sigma) ** 2).sum())
            scale = math.sqrt(max(chi / max(dof.sum(), 1.0), 1.0))
            std = np.maximum(data.sigma * scale, FINEST * signal)
            return Scatter("given", math.inf, np.full(len(dof), scale), scale, 0.0), std
        if self.setting == "lognormal":
            residual, rounding = np.log(data.y / prediction), rounding / self.unit
            signal = signal / np.abs(prediction)
        elif self.setting != "constant":
            quietest = "relative" if data.y.all() else "mixed"
            shapes = [("constant", math.inf)] * (self.setting == "auto") + [(quietest, self.bends[-1])]
            if self.setting == "auto" or not self.one_sign:
                shapes += [("mixed", bend) for bend in self.bends[:-1]]
        scatter = learn_scatter(prediction, residual, data.system, dof, shapes, rounding, FINEST * signal)
        return scatter, scatter.scales[data.system] * np.hypot(1.0, prediction / scatter.bend)

    def _together(self, guess: Guess, members: Floats) -> Model | None:
        template, data, k, count = guess.template, self.sorted, len(guess.values), len(self.rows)
        prediction = template.linearise_each(members, data.settings, data.system)[0]
        # Where the median does not suit a system of few rows, its readings stand in, for the weights only.
        scatter, std = self._scatter(np.where(np.isfinite(prediction), prediction, data.y), k)
        if not np.isfinite(std).all():
            return None
        signs = np.sign(np.median(members, axis=0))
        signs *= (np.sign(members) == signs).mean(axis=0) >= 0.9
        joint = Joint(template, data, std, scatter.kind == "lognormal", signs, guess.bounds, count)
        coordinates = to_coordinates(members, signs)
        centre = np.median(coordinates, axis=0)
        width = 1.5 * np.median(np.abs(coordinates - centre), axis=0) + 1e-6 * np.where(
            signs, 1.0, np.abs(centre)
        )
        # A fit that ran off to extremes is a poor place to linearise.
        wild = ((np.abs(coordinates - centre) > 8 * width) | (members * signs < 0)).any(axis=1)
        evidence, tamed = (
            joint.evidence(coordinates),
            joint.evidence(np.where(wild[:, None], centre, coordinates)),
        )
        if count > 4 and (np.isfinite(tamed.chi).all() or np.isinf(evidence.chi).any()):
            safe = (tamed.chi < evidence.chi + 30 + 3 * self.counts) | (members * signs < 0).any(axis=1)
            evidence = joint.evidence(np.where((wild & safe)[:, None], centre, coordinates))
        if np.isinf(evidence.chi).any():
            return None
        varying = np.array([name not in guess.shared and count > 1 for name in template.parameters], bool)
        varying &= not self._must_pool(guess)
        settled = _settle(joint, Population.of(centre, np.diag(width**2 + 1e-200), varying), evidence)
        while settled and (places := np.flatnonzero(settled[0].varying)).size:
            population, nats, evidence = settled
            options = [population.sharing(place).learned(evidence) for place in places.tolist()]
            simpler, promised = min(options, key=lambda option: option[1])
            trial = _settle(joint, simpler, evidence) if promised < nats + 3 else None
            if trial is None or trial[1] >= nats:
                break
            settled = trial
        return None if settled is None else self._assemble(guess, joint, scatter, settled[0], settled[2])

    def _must_pool(self, guess: Guess) -> bool:
        """Whether the form could pass through every system's rows, leaving nothing to tell the noise by."""
        free = len(guess.values) - len(set(guess.shared))
        return self.data.sigma is None and len(self.rows) > 1 and self.counts.max() <= free

    def _assemble(
        self, guess: Guess, joint: Joint, scatter: Scatter, population: Population, evidence: Evidence
    ) -> Model | None:
        data, k, count, spread = self.sorted, len(guess.values), len(self.rows), population.spread
        n, m = len(data), spread.shape[1]
        scatter, std = self._scatter(joint.linearised(evidence.at)[0], m + (k - m) / count)
        joint = replace(joint, std=std)
        evidence = joint.evidence(evidence.at)
        scored = joint.descend(population, evidence, np.ones(count))
        if scored is None:
            return None
        slope = 1 / (std * np.abs(data.y)) if joint.lognormal else 1 / std
        constant = 0.5 * n * math.log(2 * math.pi) - float(np.log(slope).sum())
        misfit = scored[0].nats + population.charge(count) + constant + scatter.charge
        # Shrinking towards the population would bias a system that its own rows determine well.
        knows = np.linalg.eigvalsh(spread.T @ scored[1].information @ spread).min(axis=1, initial=math.inf)
        trust = np.where(knows > (ALONE if count > 4 else 0.1), FAINT, 1.0)
        posterior, evidence = joint.descend(population, scored[1], trust) or scored
        mean, mean_root = _centre(scored[0], posterior, population)
        common, own = member_roots(spread, evidence, posterior.covariance, _root(posterior.mean_information))
        values, members = joint.values(mean), joint.values(evidence.at)
        prediction, residual, jacobian = joint.linearised(evidence.at)
        roots = np.concatenate([common, own], axis=2)
        leverage = (np.einsum("nk,nkj->nj", jacobian, roots[data.system]) ** 2).sum(axis=1)
        noise_parameters = N_PARAMETERS[scatter.kind] * (count if np.ptp(scatter.scales) else 1)
        trace = float(leverage @ residual**2 + noise_parameters * 0.5 * np.mean((residual**2 - 1) ** 2))
        likelihood, free = 0.5 * float(residual @ residual) + constant, k - m + m * count
        cost = guess.cost + parameters_cost(k, n, 0 if guess.hypothesis else guess.template.size)
        cost += (count - 1) * few_rows_cost(m, max(np.median(self.counts), m + 3))
        if not guess.hypothesis:
            first = int(self.counts.argmax())
            cost += guess.template.contortion(members[first], self.thinned[first].settings)
        measured, varying = self.counts > 0, population.varying
        squares = joint.totals((data.y - prediction) ** 2)
        criteria = {"description_length": misfit + cost}
        criteria["L1"] = float(np.mean(squares[measured] / self.counts[measured]))
        criteria |= information_criteria(likelihood, free + noise_parameters, trace, n)
        score = in_nats(criteria, "description_length" if self.criterion == "L" else self.criterion)
        root = mean_root * slopes(values, joint.signs)[:, None]
        if not (math.isfinite(score) and np.isfinite(roots).all() and np.isfinite(root).all()):
            return None
        clear = trust < 1 if (trust < 1).sum() > max(count / 2, 2) else measured
        errors = (own @ own.transpose(0, 2, 1))[np.ix_(clear, varying, varying)]
        assert data.systems
        model = SystemsModel(
            template=guess.template,
            values=values,
            cost=guess.cost,
            hypothesis=guess.hypothesis,
            bounds=guess.bounds,
            shared=guess.shared,
            root=root,
            determined=tuple((np.hypot.reduce(root, axis=1) < 30 * np.abs(members).max(axis=0)).tolist()),
            noise=self._noise_of(scatter, prediction),
            dof=math.inf
            if scatter.kind == "given" and scatter.typical == 1
            else max(n - float(leverage.sum()), 1.0),
            n_rows=n,
            rss=float(squares.sum()),
            misfit_nats=misfit,
            criteria=criteria,
            score=score,
            labels=data.systems.labels,
            members=members,
            signs=joint.signs,
            common=common,
            own=own,
            spread=spread,
            unexplained=spread,
            scales=scatter.scales / scatter.typical,
            hidden_properties=count_hidden(evidence.at[np.ix_(clear, varying)], errors),
            notes=(POOLED,) if self._must_pool(guess) else (),
        )
        if data.groups is not None:
            model = allowing_for_groups(model, residual, jacobian, data.system, data.groups)
        return self._ranked_by_l(model) if self.criterion == "L" else model

    def _ranked_by_l(self, model: Model) -> Model | None:
        """L is scored as if it were a variance, to weigh rivals by."""
        model = self.completed(model)
        score = 0.5 * model.n_rows * math.log(max(model.criteria["L"], 1e-300))
        return replace(model, score=score) if math.isfinite(score) else None

    def _noise_of(self, scatter: Scatter, prediction: Floats) -> Noise:
        if self.sorted.sigma is not None:
            return describing(self.sorted.sigma * scatter.typical, prediction)
        if scatter.kind == "lognormal":
            return Noise(scatter.kind, 0.0, scatter.typical)
        return Noise(scatter.kind, scatter.typical, scatter.typical / scatter.bend)


def _settle(
    joint: Joint, population: Population, evidence: Evidence
) -> tuple[Population, float, Evidence] | None:
    """Alternate between the population and the systems' values. Also gives the marginal misfit."""
    nats = math.inf
    for _ in range(4):
        population, _ = population.learned(evidence)
        if (fit := joint.descend(population, evidence, np.ones(joint.count))) is None:
            return None
        (posterior, evidence), before = fit, nats
        population, nats = (
            replace(population, mean=posterior.mean),
            posterior.nats + population.charge(joint.count),
        )
        if abs(before - nats) < 0.3:
            break
    return population, nats, evidence


def _root(information: Floats) -> Floats:
    covariance = inverse(information)
    sizes = np.sqrt(np.diag(covariance))
    strengths, directions = np.linalg.eigh(covariance / np.outer(sizes, sizes))
    return sizes[:, None] * directions * np.sqrt(np.maximum(strengths, 0.0))


def _centre(drawn: Posterior, unbiased: Posterior, population: Population) -> tuple[Floats, Floats]:
    """The population's mean and its error. A shared parameter has the value that its systems have."""
    return np.where(population.varying, drawn.mean, unbiased.mean), _root(drawn.mean_information)
