"""What a good approximate fit's residuals suggest: which columns it gets wrong, and how they combine.

If the law is the fit times g(u), for a product of powers u, then the log residual curves along just
one direction in the columns' logarithms, and that direction gives u's exponents.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from loop.equations import form as nf
from loop.search.pieces import Vocabulary
from loop.search.problem import Candidate, Problem


def hinted(vocabulary: Vocabulary, problem: Problem, candidate: Candidate) -> Vocabulary:
    columns, count = vocabulary.columns, len(vocabulary.columns)
    upper = np.triu_indices(count)
    if count < 2 or 2 * (len(upper[0]) + count) > len(problem.y):
        return vocabulary
    x = problem.x[list(columns)]
    features = np.array([np.log(np.maximum(row, 0.05)) if row.min() >= 0 else row for row in x])
    features -= features.mean(axis=1, keepdims=True)
    prediction = problem.predict(candidate)
    leverage = prediction / (1.0 if problem.bend == np.inf else np.hypot(problem.bend, prediction))
    leverage = leverage * problem.target[2]
    design = (
        np.vstack([np.ones(len(problem.y)), features, features[upper[0]] * features[upper[1]]]) * leverage
    )
    residuals = problem.residuals(candidate)
    if not (np.isfinite(design).all() and np.isfinite(residuals).all()):
        return vocabulary
    hessian = np.zeros((count, count))
    hessian[upper] = np.linalg.lstsq(design.T, residuals)[0][1 + count :]
    hessian += hessian.T
    spreads = features.std(axis=1) + 1e-9
    hessian *= np.outer(spreads, spreads)
    blame = np.linalg.norm(hessian, axis=1)
    strengths, directions = np.linalg.eigh(hessian)
    hints = []
    for direction in directions.T[np.argsort(-np.abs(strengths))[:2]]:
        powers = direction / spreads * (np.abs(direction) > 0.15 * np.abs(direction).max())
        for top in (1, 2):
            rounded = np.round(powers * top / np.abs(powers).max()).tolist()
            hints.append(
                nf.product(1.0, (nf.Factor(0, c, p) for c, p in zip(columns, rounded, strict=True) if p))
            )
    weights = blame / (blame.max() or 1.0) + 0.15
    return replace(vocabulary, weights=tuple(weights.tolist()), hints=tuple(hints))
