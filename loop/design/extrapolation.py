"""Whether a prediction has measurements around it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from loop.design.candidates import thinned_rows
from loop.fitting.measurements import Floats

NEAR = 0.1  # of each variable's measured span: closer than this is never far
SPACINGS = 1.5  # times the distance within which 95% of the measured settings have a neighbour
SAMPLE = 2000
MAX_KNOWN = 20_000  # Leaving rows out can only make a hole seem wider.


def extrapolated(measured: Floats, x: Floats, logarithmic: Sequence[bool]) -> NDArray[np.bool_]:
    """True outside a variable's measured span, and in holes much wider than the measurements' spacing."""
    outside = ((x < measured.min(axis=0)) | (x > measured.max(axis=0))).any(axis=1)
    logs = np.array(logarithmic) & (measured.min(axis=0) > 0)
    known, asked = np.unique(measured[thinned_rows(len(measured), MAX_KNOWN)], axis=0), x[~outside]
    for points in (known, asked):
        points[:, logs] = np.log(points[:, logs])
    spans = np.ptp(known, axis=0)
    spans[spans == 0] = 1.0
    tree = KDTree(known / spans)
    spacing = tree.query(tree.data[:: 1 + len(known) // SAMPLE], k=2)[0][:, 1] if len(known) > 1 else [0.0]
    reach = max(NEAR * np.sqrt(x.shape[1]), SPACINGS * np.quantile(spacing, 0.95))
    outside[~outside] = tree.query(asked / spans, distance_upper_bound=reach * 1.001)[0] > reach
    return outside
