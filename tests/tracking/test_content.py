import csv
import io
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image
from scipy.optimize import curve_fit

from loop.fitting.measurements import Measurements
from loop.tracking import content, markdown
from loop.tracking.content import run_of
from loop.tracking.data_plots import MAX_ROWS, MAX_SLICES, data_plot, residual_plot
from loop.tracking.figures import png
from loop.tracking.model_plots import front_plot, verdict_plot
from loop.tracking.run import DESCRIPTION_TAG
from tests.tracking.records import SPEC, campaign, measure, record_of


def drawn(panel, label):
    (artist,) = (a for a in panel.get_children() if str(a.get_label()).startswith(label))
    return artist


def saturating(s, v, k):
    return v * s / (k + s)


def table(run):
    return list(csv.DictReader(io.StringIO(run.files["models.csv"].decode())))


def test_a_run_tells_its_iteration():
    record = campaign()["uuid-2"]
    run = run_of(record)
    plots = {name for name in run.files if name.endswith(".png")}
    assert plots == {"data.png", "front.png", "residuals.png", "verdict-R1.png"}
    assert all(Image.open(io.BytesIO(run.files[name])).width == 1000 for name in plots)
    assert (run.params["seed"], run.params["search.criterion"]) == ("7", "description_length")
    assert ("measurements", 26, run.finished, 2) in run.metrics
    story = unescape(run.tags[DESCRIPTION_TAG])
    assert record.discovery.leader.display in story
    assert all(line in story for line in record.answers[0].verdict.lines)
    leader = table(run)[0]
    assert (leader["id"], leader["role"], leader["origin"]) == ("20", "leader", "hypothesis saturating")
    assert float(leader["rss"]) == record.discovery.leader.rss


def test_the_curve_and_residuals_are_those_of_an_independent_fit():
    record = campaign()["uuid-2"]
    settings, rates = record.data.x[:, 0], record.data.y
    constants, _ = curve_fit(saturating, settings, rates)
    along, curve = drawn(data_plot(record).axes[0], "leader").get_data()
    assert (along[0], along[-1]) == (0, 10)
    assert_allclose(curve, saturating(along, *constants), rtol=1e-4, atol=1e-9)
    errors = rates - saturating(settings, *constants)
    shown = drawn(residual_plot(record).axes[0], "measurements").get_ydata()
    assert_allclose(shown, errors / errors.std(ddof=2), rtol=0.05, atol=0.01)


def test_the_request_the_knee_and_the_answer_are_where_they_belong():
    first, second = campaign().values()
    region = drawn(data_plot(first).axes[0], "request 1")
    assert (region.get_x(), region.get_width()) == (5, 3)
    assert drawn(front_plot(second).axes[0], "knee").get_xydata().tolist() == [[2, 0]]
    (answer,) = second.answers
    panel = verdict_plot(second, answer).axes[0]
    assert_allclose([bar[0, 1] for bar in drawn(panel, "measured").get_segments()], answer.rows.y)
    assert_allclose(drawn(panel, "leader").get_ydata(), first.discovery.leader.value(answer.rows.x))


def test_many_variables_are_sliced_and_many_rows_sampled():
    rng, names = np.random.default_rng(0), tuple(f"x{i}" for i in range(12))
    x = rng.uniform(1, 2, (4000, 12))
    data = Measurements(names, x, 3 * x[:, 0] + 50 * x[:, 11] + rng.normal(0, 0.01, 4000))
    plane = [{"name": "plane", "equation": "a * x0 + b * x11"}]
    figure = data_plot(
        record_of(data, SPEC | {"variables": {name: {} for name in names}, "hypotheses": plane})
    )
    assert len(figure.axes) == MAX_SLICES
    assert figure.axes[-1].get_xlabel() == "x11"
    along, moved = drawn(figure.axes[0], "measurements").get_data()
    assert MAX_ROWS - 100 < len(along) <= MAX_ROWS
    assert x[-1, 0] in along
    assert_allclose(moved, 3 * along + 50 * np.median(x[:, 11]), atol=0.06)


@pytest.mark.filterwarnings("error")
def test_users_text_stays_text_and_addresses_stay_private():
    spec = SPEC | {
        "target": {"name": "速度", "unit": r"$\oops{ per $"},
        "hypotheses": [{"name": "=1+1 <b>", "equation": "-a * S"}],
        "search": {"enabled": False, "scheduler": "tcp://ann:hunter2@dask.invalid"},
        "tracking": {"uri": "postgresql://ann:hunter2@db.invalid/mlflow"},
    }
    fitted = record_of(measure(np.linspace(0.1, 1, 12)), spec | {"search": {"enabled": False}})
    run = run_of(replace(fitted, spec=fitted.spec.model_validate(spec)))
    assert "hunter2" not in repr(run)
    assert "<b>" not in run.tags[DESCRIPTION_TAG]
    words = [table(run)[0][column] for column in ("display", "equation", "origin", "parameters")]
    assert not any(cell.startswith(tuple("=+-@")) for cell in words)


def test_an_outlier_is_marked_and_does_not_flatten_the_plot():
    record = campaign()["uuid-2"]
    data = replace(record.data, y=np.r_[1e6, record.data.y[1:]])
    panel = data_plot(replace(record, data=data, discovery=replace(record.discovery, outliers=(0,)))).axes[0]
    (cross,) = (line for line in panel.lines if line.get_marker() == "x")
    assert cross.get_xydata().tolist() == [[data.x[0, 0], panel.get_ylim()[1]]]
    assert panel.get_ylim()[1] < 10


def test_new_rows_stand_out():
    record = replace(campaign()["uuid-2"], n_new=6)
    assert_allclose(drawn(data_plot(record).axes[0], "new").get_ydata(), record.answers[0].rows.y)


def test_data_that_defeat_a_plot_cost_only_the_plots(monkeypatch):
    monkeypatch.setattr(content, "plots_of", lambda record: 1 / 0)
    assert set(run_of(campaign()["uuid-1"]).files) == {"no-plots.txt", "models.csv", "spec.json"}


def test_identical_measurements_can_be_drawn():
    data = Measurements(("S",), np.full((8, 1), 2.0), np.full(8, 3.0))
    flat = SPEC | {"variables": {"S": {}}, "hypotheses": [{"name": "line", "equation": "a * S"}]}
    assert png(data_plot(record_of(data, flat))).startswith(b"\x89PNG")


@settings(derandomize=True, max_examples=100)
@given(st.text(r"ab\`*_[]<>&|~#;"))
def test_markdown_keeps_text_as_it_is(words):
    escaped = markdown.text(words)
    assert unescape(escaped) == words
    assert not set(escaped) & set(r"\`*_[]<>|~")
