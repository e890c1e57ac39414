"""How frozen predictions fared when the measurements came."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from loop.design import tuning
from loop.design.forecasts import Forecast, chance_of, forecast
from loop.design.wording import chance, counted, name_of, setting, with_error
from loop.fitting.covariance import effective_dof
from loop.fitting.measurements import Floats, Indices, Measurements

if TYPE_CHECKING:
    from loop.fitting.model import Model

NAMED_RIVALS = 3


@dataclass(frozen=True)
class Outcome:
    """One frozen model's test."""

    key: str
    name: str
    chi_square: float | None  # None where the model is undefined at a measured setting
    p_value: float
    passed: bool
    sharp: bool  # its intervals were about as narrow as the noise, so that a pass means something


@dataclass(frozen=True)
class Verdict:
    rows: int
    outcomes: tuple[Outcome, ...]  # the leader's first
    typos: tuple[int, ...]  # indices into the rows that were judged
    lines: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return self.outcomes[0].passed

    def to_json(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "passed": self.passed,
            "outcomes": [asdict(outcome) for outcome in self.outcomes],
            "typos": list(self.typos),
            "lines": list(self.lines),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Verdict:
        outcomes = tuple(Outcome(**outcome) for outcome in stored["outcomes"])
        return cls(stored["rows"], outcomes, tuple(stored["typos"]), tuple(stored["lines"]))


def judge(frozen: Sequence[Model], rows: Measurements) -> Verdict:
    """Test each model, as it stood before `rows` were measured, at their actual settings.

    The statistic is r' inv(N + J C J') r, with r the residuals, N the noise's covariance and J C J' the
    predictions'. It is referred to chi-square for a given sigma, and to F for an estimated noise.
    A likely typo is pointed out but still counts: a narrow peak looks just the same.
    """
    tests = [_test(model, rows) for model in frozen]
    outcomes = tuple(outcome for outcome, _ in tests)
    typos = _lone_row(frozen, rows, [surprise for _, surprise in tests])
    lines = [_leader_line(outcomes[0], len(rows)), *_rival_lines(outcomes[1:])]
    lines += [_typo_line(frozen[0], rows.take(np.array([row]))) for row in typos]
    if not (typos or any(outcome.passed for outcome in outcomes)):
        lines += _worst_line(frozen[0], rows)
    return Verdict(len(rows), outcomes, typos, tuple(lines))


def _test(model: Model, rows: Measurements) -> tuple[Outcome, Floats]:
    """The outcome, and each row's squared surprise given the others."""
    expected = forecast(model, rows.x, rows.sigma)
    with np.errstate(all="ignore"):
        residual = model.noise.residual(rows.y, expected.value) / expected.noise
        usable = expected.defined & np.isfinite(residual**2)
    chi_square, surprise = _mahalanobis(np.where(usable, residual, 0.0), expected, rows, model.noise.between)
    # The quietest row may lie where the noise was never seen, and is no typo for being noisier than hoped.
    surprise *= np.minimum(expected.noise / np.sort(expected.noise)[:2].max(), 1.0) ** 2
    if not (usable.all() and math.isfinite(chi_square)):
        failed = Outcome(model.key, name_of(model), None, 0.0, passed=False, sharp=False)
        return failed, np.where(usable, surprise, np.inf)
    p_value = chance_of(chi_square, len(rows), _noise_dof(model))
    with np.errstate(all="ignore"):
        noise = model.scatter(rows.x, expected.value) if rows.sigma is None else rows.sigma
    sharp = np.mean(expected.variance <= tuning.SHARP_VARIANCE * noise**2) >= tuning.SHARP_SHARE
    passed = p_value > tuning.PASS_P
    return Outcome(model.key, name_of(model), chi_square, p_value, passed, bool(sharp)), surprise


def _noise_dof(model: Model) -> float:
    """Few groups leave their common error uncertain, but not the scatter within them."""
    between, within_dof = model.noise.between, model.n_rows - len(model.values)
    if model.dof >= within_dof:
        return model.dof
    return float(effective_dof([between, 1 - between], [model.dof, within_dof]))


def _mahalanobis(
    residual: Floats, expected: Forecast, rows: Measurements, between: float
) -> tuple[float, Floats]:
    """In time linear in the rows: whiten the groups, then shrink along the parameters' directions."""
    columns = np.column_stack([residual, expected.factor / expected.noise[:, None]])
    if rows.groups is not None and between > 0:
        columns = _whiten(columns, rows.groups, between)
    white = columns[:, 0]
    directions, sizes, _ = np.linalg.svd(columns[:, 1:], full_matrices=False)
    along = directions.T @ white
    across = white - directions @ along
    with np.errstate(all="ignore"):
        kept = 1 / (1 + sizes**2)
        precision = np.maximum(1 - directions**2 @ (1 - kept), 1e-12)
        surprise = (across + directions @ (kept * along)) ** 2 / precision
        return float(across @ across + kept @ along**2), surprise


def _whiten(columns: Floats, groups: Indices, between: float) -> Floats:
    """Undo a correlation of `between` among the rows of each group."""
    _, group, counts = np.unique(groups, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), columns.shape[1]))
    np.add.at(sums, group, columns)
    means = (sums / counts[:, None])[group]
    within = max(1 - between, 1e-6)
    return (columns - means) / math.sqrt(within) + means / np.sqrt(within + between * counts[group, None])


def _lone_row(frozen: Sequence[Model], rows: Measurements, surprises: list[Floats]) -> tuple[int, ...]:
    """The row that is far from every model, if some model predicted all the others."""
    if len(rows) < tuning.TYPO_MIN_ROWS:
        return ()
    row = int(np.min(surprises, axis=0).argmax())
    if any(
        chance_of(s[row], 1, _noise_dof(model)) > tuning.TYPO_P
        for model, s in zip(frozen, surprises, strict=True)
    ):
        return ()
    others = rows.take(np.arange(len(rows)) != row)
    return (row,) if any(_test(model, others)[0].passed for model in frozen) else ()


def _leader_line(leader: Outcome, n_rows: int) -> str:
    if leader.chi_square is None:
        return f"The leader, {leader.name}, failed: it cannot give what was measured at one of the settings."
    test = f"χ² = {leader.chi_square:.3g} on {counted(n_rows, 'row')}, {chance(leader.p_value)}"
    if not leader.passed:
        return f"The leader, {leader.name}, failed ({test})."
    caveat = "" if leader.sharp else ", but its predictions were too loose for that to confirm it"
    return f"The leader, {leader.name}, held ({test}){caveat}."


def _rival_lines(rivals: Sequence[Outcome]) -> list[str]:
    lines = []
    for passed, fate in ((False, "failed"), (True, "held")):
        these = [f"{rival.name} ({chance(rival.p_value)})" for rival in rivals if rival.passed == passed]
        more = f"; and {len(these) - NAMED_RIVALS} more" if len(these) > NAMED_RIVALS else ""
        if these:
            named = "; ".join(these[:NAMED_RIVALS])
            lines.append(f"{len(these)} of {counted(len(rivals), 'rival')} {fate}: {named}{more}.")
    return lines


def _reading(leader: Model, row: Measurements) -> str:
    expected = forecast(leader, row.x, row.sigma)
    error = 2 * math.sqrt(expected.variance[0] + expected.noise[0] ** 2)
    instead = f" (the leader expected {with_error(expected.value[0], error)})" if expected.defined[0] else ""
    return f"{row.y[0]:.6g} at {setting(leader, row.x[0])}{instead}"


def _typo_line(leader: Model, row: Measurements) -> str:
    return (
        f"The reading {_reading(leader, row)} is alone in being far from every model. "
        "If it is a typo, retract it."
    )


def _worst_line(leader: Model, rows: Measurements) -> list[str]:
    """Among few rows, or with a wrong form, no test tells a typo. The lab can, if it is shown where."""
    expected = forecast(leader, rows.x, rows.sigma)
    misses = np.abs(rows.y - expected.value) / np.hypot(np.sqrt(expected.variance), expected.noise)
    if not (misses := np.where(expected.defined, misses, 0.0)).max() > tuning.GROSS_MISS:
        return []
    worst = rows.take(np.array([misses.argmax()]))
    return [f"The largest miss is the reading {_reading(leader, worst)}. Check that it is right."]
