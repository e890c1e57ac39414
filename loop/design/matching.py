"""A request's region, and which rows belong to it."""

from __future__ import annotations

import numpy as np

from loop.design import tuning
from loop.design.requests import Region
from loop.design.space import Mask, Space
from loop.fitting.measurements import Floats


def region_of(points: Floats, space: Space) -> Region:
    """The smallest box around the points. What cannot be set may be anywhere in its range."""
    return {
        variable.name: (float(column.min()), float(column.max()))
        if variable.controllable
        else (variable.low, variable.high)
        for variable, column in zip(space.variables, points.T, strict=True)
    }


def inside(region: Region, space: Space, x: Floats) -> Mask:
    """Which rows of `x` the region holds, once padded for rounding. Only what can be set counts."""
    held = np.ones(len(x), dtype=bool)
    for variable, column in zip(space.variables, x.T, strict=True):
        if not variable.controllable or variable.name not in region:
            continue
        ends = np.array(region[variable.name], dtype=float)
        outwards = np.array([-1.0, 1.0])
        if variable.high > variable.low:
            padded = variable.from_share(variable.to_share(ends) + outwards * tuning.REGION_PADDING)
        else:
            padded = ends + outwards * tuning.REGION_PADDING * np.abs(ends)
        if variable.values:  # The padding stops short of the next listed value.
            gap = np.diff(np.unique(variable.values).astype(float)).min(initial=np.inf)
            padded = np.clip(padded, ends - 0.49 * gap, ends + 0.49 * gap)
        elif variable.step:
            padded = ends + outwards * variable.step / 2
        held &= (padded[0] <= column) & (column <= padded[1])
    return held
