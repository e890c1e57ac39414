from collections import Counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from store.duplicates import NEEDED, compare, spans
from store.equality import codes, keys_near, lookup_keys, pair_up
from store.measurements import Batch

readings = st.lists(st.integers(0, 4), min_size=1, max_size=8)
quick = settings(derandomize=True, deadline=None, max_examples=80)


def batch(targets):
    columns = pd.DataFrame(dict.fromkeys(NEEDED, np.nan) | {"target": np.array(targets, dtype=float)})
    return Batch(np.zeros((len(targets), 1)), columns.assign(id=np.arange(len(targets)) + 1))


@quick
@given(readings, readings)
def test_pairing_is_the_intersection_of_multisets(wanted, offered):
    partners = pair_up(np.array(wanted), np.array(offered))
    paired = partners[partners >= 0]
    assert len(set(paired)) == len(paired) == (Counter(wanted) & Counter(offered)).total()
    assert np.array(offered)[paired].tolist() == np.array(wanted)[partners >= 0].tolist()


@quick
@given(readings, readings)
def test_two_files_are_refused_exactly_when_they_partly_overlap(first, second):
    source = SimpleNamespace(first_measurement=1, n_measurements=len(first), repeated=[])
    found = compare(batch(second), batch(first), [source])
    old, new = Counter(first), Counter(second)
    assert bool(len(found.overlapping)) == bool(old & new and not (old <= new or new <= old))
    assert Counter(np.array(second)[found.twins < 0].tolist()) == new - old


@quick
@given(st.lists(readings, min_size=1, max_size=5))
def test_a_growing_log_of_coarse_readings_is_stored_once(days):
    log, imports = [], []
    for day in days:
        found = compare(batch(log + day), batch(log), imports)
        assert (found.twins < 0).tolist() == [False] * len(log) + [True] * len(day)
        assert not len(found.overlapping)
        repeated = spans(found.twins[found.twins >= 0] + 1)
        imports.append(
            SimpleNamespace(first_measurement=len(log) + 1, n_measurements=len(day), repeated=repeated)
        )
        log += day


@quick
@given(st.floats(allow_nan=False, allow_infinity=False, min_value=-1e308, max_value=1e308))
def test_a_number_cut_to_fifteen_digits_is_found_and_is_the_same(number):
    exact, saved = np.array([number]), np.array([float(f"{number:.15g}")])
    assert lookup_keys(exact)[0] in keys_near(saved)
    assert np.array_equal(*codes(exact, saved))


def test_the_ticks_of_a_fast_clock_stay_apart():
    ticks = 1.8e9 + np.arange(100) * 1e-3
    assert len(np.unique(np.concatenate(codes(ticks[:50], ticks[50:])))) == 100
