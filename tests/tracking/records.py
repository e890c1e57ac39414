"""A small real campaign's records: three hypotheses fitted, a request judged, and one more fit."""

from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np

from loop.design.verdicts import judge
from loop.discovery.discover import discover
from loop.fitting.measurements import Measurements
from loop.spec import load_spec
from loop.tracking.record import Answer, IterationRecord, RequestRecord

SPEC = {
    "name": "enzyme",
    "target": {"name": "rate", "unit": "mM/s", "noise": "constant"},
    "variables": {"S": {"range": [0, 10], "unit": "mM"}},
    "hypotheses": [
        {"name": "saturating", "equation": "v * S / (k + S)"},
        {"name": "line", "equation": "a * S"},
        {"name": "parabola", "equation": "a * S + b * S^2"},
    ],
    "search": {"enabled": False, "seed": 7},
}
START = datetime(2026, 3, 1, 12, tzinfo=UTC)


def measure(settings, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.02, len(settings))
    return Measurements(("S",), settings[:, None], 5 * settings / (4 + settings) + noise)


def record_of(data, spec=SPEC, number=1, **rest):
    spec = load_spec(spec)
    discovery = discover(data, spec.settings())
    ids = [10 * number + rank for rank in range(len(discovery.models))]
    finished = START + timedelta(days=number)
    return IterationRecord(
        f"uuid-{number}", number, finished, "0.1.0", number, 7, spec, data, discovery, ids, **rest
    )


@cache
def campaign():
    """Two records by UUID. Near zero the hypotheses agree, and the request parts them."""
    near, far = measure(np.linspace(0.02, 0.4, 20)), measure(np.linspace(5, 8, 6), seed=1)
    request = RequestRecord(1, "discriminate", {"S": (5.0, 8.0)}, far.x, 0.76)
    first = record_of(near, state="discriminating", explanation=["The rivals part there."], request=request)
    frozen = (first.discovery.leader, *first.discovery.rivals)
    both = Measurements(("S",), np.vstack([near.x, far.x]), np.r_[near.y, far.y])
    second = record_of(both, number=2, answers=[Answer(1, frozen, far, judge(frozen, far))])
    return {record.uuid: record for record in (first, second)}
