"""How many hidden properties tell the systems apart, and the published metric of how simply they do."""

from __future__ import annotations

from itertools import combinations_with_replacement

import numpy as np
from scipy.special import chdtrc

from loop.fitting.measurements import Floats

CLEARLY = 1e-3  # the chance below which a parameter's scatter is more than its errors
BEYOND_ERRORS = 2.0  # and the scatter must be this many times the errors
MATERIAL = 0.03  # of a parameter's own spread: less is the smooth curve's imperfection
FOLDS = 5


def count_hidden(values: Floats, covariances: Floats) -> int:
    """The varying parameters (n_systems, m) that no smooth function of those before them predicts.

    What a regression leaves is judged against the fit errors (n_systems, m, m) along that very
    direction, so errors that move two parameters together are not taken for a relation.
    """
    count, m = values.shape
    if not m or count < 2:
        return 0
    sizes = np.maximum(values.std(axis=0), 1e-100)
    values, covariances = (values - values.mean(axis=0)) / sizes, covariances / np.outer(sizes, sizes)
    if not (np.isfinite(values).all() and np.abs(covariances).max() < 1e100):
        return m
    first, *rest = np.argsort(np.median(np.diagonal(covariances, axis1=1, axis2=2), axis=0)).tolist()
    hidden = [first]
    for parameter in rest:
        if len(hidden) < count - 1 and not _predicted(parameter, hidden, values, covariances):
            hidden.append(parameter)
    return len(hidden)


def _predicted(parameter: int, by: list[int], values: Floats, covariances: Floats) -> bool:
    count = len(values)
    for degree in (1, 2, 3):
        terms = [term for d in range(degree + 1) for term in combinations_with_replacement(by, d)]
        if count < (len(terms) + 1 if degree == 1 else 2 * len(terms) + 1):
            break

        def design(at: Floats, terms: list = terms) -> Floats:
            return np.column_stack([at[:, list(term)].prod(axis=1) for term in terms])

        errors = np.sqrt(covariances[:, parameter, parameter]) + 1e-12
        for _ in range(3):
            weights = np.linalg.lstsq(design(values) / errors[:, None], values[:, parameter] / errors)[0]
            steps = 1e-6 * np.eye(values.shape[1])
            normal = -np.column_stack(
                [(design(values + step) - design(values)) @ weights / 1e-6 for step in steps]
            )
            normal[:, parameter] = 1.0
            errors = np.sqrt(np.abs(np.einsum("si,sij,sj->s", normal, covariances, normal))) + 1e-12
        left, dof = values[:, parameter] - design(values) @ weights, count - len(terms)
        chi = ((left / errors) ** 2).sum()
        if chdtrc(dof, chi) > CLEARLY or chi < BEYOND_ERRORS**2 * dof or (left**2).sum() / dof < MATERIAL**2:
            return True
    return False


def parameter_loss(members: Floats) -> float:
    """L2: the held-out squared errors of a decision tree that predicts each parameter from those before it.

    The first is predicted by its mean. Like the published metric, it changes with units and order.
    """
    from sklearn import config_context
    from sklearn.tree import DecisionTreeRegressor

    count, total = len(members), 0.0
    if count < 2:
        return total
    # Trees compute in single precision, which would lose a small spread about a large value.
    spans, folds = np.ptp(members, axis=0), np.arange(count) % FOLDS
    shares = (members - members.min(axis=0)) / np.where(spans > 0, spans, 1.0)
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for place in np.flatnonzero(spans):
            column = members[:, place]
            for held in (folds == fold for fold in np.unique(folds)):
                predicted = column[~held].mean()
                if shares[:, :place].any():
                    tree = DecisionTreeRegressor(random_state=0).fit(shares[~held, :place], column[~held])
                    predicted = tree.predict(shares[held, :place])
                total += float(((column[held] - predicted) ** 2).sum()) / count
    return total
