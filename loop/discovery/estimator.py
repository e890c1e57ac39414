"""Discovery as a scikit-learn regressor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from loop.discovery import settings as options
from loop.discovery.discover import discover
from loop.discovery.settings import Hypothesis, Settings
from loop.equations.spelling import require
from loop.errors import FitError
from loop.fitting.display import ModelList, keep_rows
from loop.fitting.measurements import Floats, Indices, Measurements, Systems, label_of
from loop.fitting.model import Prediction
from loop.systems.model import SystemsModel

if TYPE_CHECKING:
    import sympy


class SymbolicRegressor(RegressorMixin, BaseEstimator):
    """Finds a short equation for y in the columns of X, with intervals.

    Parameters
    ----------
    time_limit : a cap in seconds; the search ends sooner once it stops improving.
    n_jobs : processes to search on; -1 is one a core. The answer does not depend on it.
    random_state : the seed. The same seed gives the same answer unless the cap cuts in.
    functions : those that forms may call.
    blocks : pieces that the search should favour, such as "exp(-e / T)".
    max_size : the most uses of a variable plus calls of a function.
    hypotheses : equations that compete too: texts, or dicts with name, equation, start, bounds and shared.
    search : False fits the hypotheses alone.
    criterion : "description_length", "aic", "bic", "tic", or with groups "L".
    noise : "auto", "constant", "relative" or "lognormal".
    scheduler : the address of a Dask scheduler to search on.

    Attributes
    ----------
    model_ : the leader, with its parameters, errors, noise and criteria.
    rivals_ : the models that the data cannot rule out.
    front_ : the best model at each size.
    outliers_ : the rows that were pointed out and given no weight.
    """

    _parameter_constraints: ClassVar[dict[str, list]] = {
        "time_limit": [Interval(Real, 0, None, closed="neither")],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "functions": [list, tuple],
        "blocks": [list, tuple],
        "max_size": [Interval(Integral, 1, None, closed="left")],
        "hypotheses": [list, tuple],
        "search": ["boolean"],
        "criterion": [StrOptions(set(options.CRITERIA))],
        "noise": [StrOptions(set(options.NOISES))],
        "scheduler": [str, None],
    }

    def __init__(
        self,
        *,
        time_limit: float = 10.0,
        n_jobs: int | None = -1,
        random_state: int | np.random.RandomState | None = 0,
        functions: Sequence[str] = options.DEFAULT_FUNCTIONS,
        blocks: Sequence[str] = (),
        max_size: int = options.DEFAULT_MAX_SIZE,
        hypotheses: Sequence[str | Mapping[str, Any]] = (),
        search: bool = True,
        criterion: str = "description_length",
        noise: str = "auto",
        scheduler: str | None = None,
    ) -> None:
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.functions = functions
        self.blocks = blocks
        self.max_size = max_size
        self.hypotheses = hypotheses
        self.search = search
        self.criterion = criterion
        self.noise = noise
        self.scheduler = scheduler

    def _settings(self) -> Settings:
        self._validate_params()
        for name in self.functions:
            require(name, options.FUNCTIONS, "a function that the search can use")
        if not (self.search or self.hypotheses):
            raise FitError("search is False and there are no hypotheses: nothing is left to fit.")
        seed = self.random_state
        return Settings(
            enabled=bool(self.search),
            seconds=float(self.time_limit),
            seed=int(seed) if isinstance(seed, Integral) else int(check_random_state(seed).randint(2**31)),
            functions=tuple(self.functions),
            blocks=tuple(self.blocks),
            max_size=self.max_size,
            hypotheses=tuple(map(_hypothesis, self.hypotheses)),
            criterion=self.criterion,
            noise=self.noise,
            workers=effective_n_jobs(self.n_jobs),
            scheduler=self.scheduler,
        )

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sigma: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        properties: Mapping[str, ArrayLike] | None = None,
        error_groups: ArrayLike | None = None,
    ) -> SymbolicRegressor:
        """Each further argument has a value for every row.

        sigma : standard deviations.
        groups : labels of similar systems, which share the form but not its constants.
        properties : what is known of those systems, as a DataFrame or a dict of columns.
        error_groups : labels of rows that err together, such as a day or a batch.
        """
        settings = self._settings()
        x, target = validate_data(self, X, y, y_numeric=True, dtype=np.float64, ensure_min_samples=2)
        data = self._rows(x, target, sigma)
        if error_groups is not None:
            data = replace(data, groups=_numbered(error_groups, len(x), "error_groups")[1])
        if groups is not None:
            labels, numbers = _numbered(groups, len(x), "groups")
            columns = {} if properties is None else dict(properties)
            known = {str(name): _per_row(np.asarray(c, float), len(x), name) for name, c in columns.items()}
            if both := set(known) & set(data.names):
                raise FitError(f"{min(both)} is both a column of X and a property. Keep it as one of them.")
            data = data.of_systems("system", Systems.of(labels, numbers, known), numbers)
        elif properties is not None:
            raise FitError("properties describe similar systems. Give each row's system in groups too.")
        self.discovery_ = found = discover(data, settings)
        self.model_, self.rivals_, self.front_ = found.leader, ModelList(found.rivals), ModelList(found.front)
        keep_rows(found.models, data)
        self.outliers_ = np.array(found.outliers, int)
        return self

    def _rows(self, x: Floats, y: ArrayLike, sigma: ArrayLike | None) -> Measurements:
        names = tuple(map(str, getattr(self, "feature_names_in_", [f"x{i}" for i in range(x.shape[1])])))
        if sigma is not None:
            sigma = _per_row(np.asarray(sigma, float), len(x), "sigma")
            if not (np.isfinite(sigma) & (sigma > 0)).all():
                raise FitError("Every sigma must be finite and above zero.")
        return Measurements(names, np.array(x, order="C"), np.array(y, float), sigma)

    def _points(self, X: ArrayLike, groups: ArrayLike | None) -> Floats:
        check_is_fitted(self)
        x = validate_data(self, X, reset=False, dtype=np.float64)
        if isinstance(self.model_, SystemsModel) != (groups is not None):
            raise FitError("Give groups to both fit and predict, or to neither.")
        if not isinstance(self.model_, SystemsModel):
            return x
        labels, numbers = _numbered(groups, len(x), "groups")
        return np.column_stack([x, np.array([self.model_.number(label) for label in labels])[numbers]])

    def predict(self, X: ArrayLike, groups: ArrayLike | None = None) -> Floats:
        x = self._points(X, groups)
        return self.model_.value(x)

    def predict_interval(self, X: ArrayLike, groups: ArrayLike | None = None) -> Prediction:
        """The value with its 95% interval, and the 95% interval of a new measurement."""
        x = self._points(X, groups)
        return self.model_.predict(x)

    def forecast(
        self,
        X: ArrayLike,
        given: tuple[ArrayLike, ArrayLike] | None = None,
        sigma: ArrayLike | None = None,
        properties: Mapping[str, float] | None = None,
    ) -> Prediction:
        """Intervals for a system that was not fitted, from its first rows (X, y), its properties, or both."""
        check_is_fitted(self)
        if not isinstance(self.model_, SystemsModel):
            raise FitError("A forecast is for one of several similar systems. Fit with groups first.")
        if len(self.model_.labels) < 2:
            raise FitError("One system cannot show how a new one may differ. Fit at least two.")
        x, rows = validate_data(self, X, reset=False, dtype=np.float64), None
        if given is not None:
            first, target = validate_data(self, *given, reset=False, y_numeric=True, dtype=np.float64)
            rows = self._rows(first, target, sigma)
        number = np.full(len(x), len(self.model_.labels))
        return self.model_.extended("new", properties, rows).predict(np.column_stack([x, number]))

    def sympy(self, system: object = None) -> sympy.Expr:
        """With groups: one system's equation, or else the form with its varying parameters by name."""
        check_is_fitted(self)
        return self.model_.sympy(system)


def _hypothesis(entry: str | Mapping[str, Any]) -> Hypothesis:
    keys: Mapping[str, Any] = {"equation": entry} if isinstance(entry, str) else entry
    for key in keys:
        require(key, [field.name for field in fields(Hypothesis)], "a key of a hypothesis")
    if "equation" not in keys:
        raise FitError(f"The hypothesis {entry} has no equation. Give it one.")
    return Hypothesis(**{"name": keys["equation"], **keys})


def _per_row(values: Any, n_rows: int, name: str) -> Any:
    column = np.full(n_rows, values) if np.ndim(values) == 0 else column_or_1d(values)
    if len(column) != n_rows:
        raise FitError(f"{name} has {len(column)} values, but there are {n_rows} rows.")
    return column


def _numbered(labels: Any, n_rows: int, name: str) -> tuple[tuple[str, ...], Indices]:
    """The labels in order of first appearance, and each row's place among them."""
    numbers, distinct = pd.factorize(_per_row(labels, n_rows, name))
    if (numbers < 0).any():
        raise FitError(f"{name} has no label in row {int(numbers.argmin())}.")
    return tuple(map(label_of, distinct)), numbers
