import numpy as np
import pytest

from loop.design.verdicts import judge
from loop.fitting.measurements import Measurements, Systems
from loop.tracking.content import run_of
from loop.tracking.record import Answer, RequestRecord
from loop.tracking.system_plots import MAX_SYSTEMS, parameters_plot, systems_plot, tradeoff_plot
from tests.tracking.records import SPEC, record_of

COUNT = 15
HEIGHTS = np.linspace(2, 9, COUNT)


def measure(names):
    rng, numbers = np.random.default_rng(0), np.repeat(np.arange(COUNT), 8)
    x = rng.uniform(0.5, 10, (len(numbers), len(names)))
    y = HEIGHTS[numbers] * x[:, 0] / (4 + x[:, 0]) + rng.normal(0, 0.02, len(x))
    systems = Systems(tuple(f"$\\{number}$" for number in range(COUNT)))
    return Measurements(names, x, y).of_systems("enzyme", systems, numbers)


def record_with(names, **rest):
    spec = SPEC | {"systems": {"column": "enzyme"}, "variables": {name: {} for name in names}}
    return record_of(measure(names), spec | {"hypotheses": SPEC["hypotheses"][:2]}, **rest)


@pytest.fixture(scope="module")
def record():
    return record_with(("S",))


def test_each_panel_shows_one_systems_rows_and_its_own_curve(record):
    panels = systems_plot(record, record.discovery.leader).axes
    assert len(panels) == MAX_SYSTEMS
    for panel in panels:
        curve, points, _ = panel.lines
        (number,) = set(record.data.system[np.isin(record.data.y, points.get_ydata())])
        along = curve.get_xdata()
        assert curve.get_ydata() == pytest.approx(HEIGHTS[number] * along / (4 + along), abs=0.06)


def test_the_scatter_matrix_and_the_tradeoff_show_the_models_own_numbers(record):
    (histogram,) = parameters_plot(record, record.discovery.leader).axes
    assert (histogram.get_xlabel(), sum(bar.get_height() for bar in histogram.patches)) == ("v", COUNT)
    drawn = {tuple(line.get_xydata()[0]) for line in tradeoff_plot(record).axes[0].lines}
    assert drawn == {(model.criteria["L1"], model.criteria["L2"]) for model in record.discovery.models}


def test_a_run_has_every_plot_with_two_variables_a_verdict_and_a_request_for_a_new_system():
    first = record_with(("S", "T"))
    rows, frozen = first.data.take(np.arange(0, 120, 11)), [first.discovery.leader]
    points = np.array([[5.0, 5.0, COUNT]])
    request = RequestRecord(2, "explore", {"S": (5.0, 5.0), "T": (5.0, 5.0)}, points, 0.1, ["new"])
    run = run_of(
        record_with(("S", "T"), request=request, answers=[Answer(1, frozen, rows, judge(frozen, rows))])
    )
    plots = {"data", "front", "residuals", "verdict-R1", "systems", "parameters", "L1-L2"}
    assert {name for name, content in run.files.items() if content[1:4] == b"PNG"} == {
        f"{p}.png" for p in plots
    }
    assert {("systems", COUNT), ("hidden_properties", 1)} <= {metric[:2] for metric in run.metrics}
    assert run.tags["request"].endswith("in system new")
