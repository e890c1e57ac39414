import pickle

import numpy as np
import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter
from numpy.testing import assert_allclose

from loop import EqloopError, SymbolicRegressor
from loop.campaign.results import to_json
from tests.export.conftest import NAME
from tests.export.test_report import Page


def shown(thing):
    return DisplayFormatter().format(thing)[0]


def test_results_show_as_typeset_equations_and_tables(single, similar):
    proposal, models = single.propose(), single.models()
    results = [models, models[1], proposal, proposal.iteration, single.requests(), single.status()]
    for result in (*results, similar.systems(), similar.propose(), similar.models()[0]):
        page = Page(shown(result)["text/html"])
        assert {"math", "table"} <= set(page.tags)
        assert "i" not in page.tags
    assert NAME in Page(shown(single.status())["text/html"]).text
    assert "R2-06" in shown(proposal.request)["text/html"]
    assert "held" in shown(single.request(1))["text/html"]
    assert shown(models[0])["text/latex"] == rf"$\displaystyle {single.export('latex')}$"


def test_a_campaign_that_has_only_begun_shows_too(empty):
    assert "no models yet" in shown(empty.models())["text/html"]
    assert "needs data" in shown(empty.status())["text/html"]
    proposal = empty.propose()
    assert "R1-01" in shown(proposal)["text/html"]
    assert proposal.plot().axes[0].lines[0].get_xdata().tolist() == proposal.request.points["S"].tolist()


def test_a_model_plots_its_own_curve(single):
    other = single.models()[1]
    figure = other.plot()
    x, y = figure.axes[0].lines[0].get_data()
    assert_allclose(y, single.predict(pd.DataFrame({"S": x}), model=other.id)["value"])
    assert not any(text.get_text().startswith("leader") for text in figure.legends[0].texts)
    assert shown(figure)["image/png"].startswith(b"\x89PNG")
    with pytest.raises(EqloopError, match="Choose from data"):
        other.plot("pie")


def test_any_model_of_systems_plots_each_of_them(similar):
    assert len(similar.models()[1].plot("systems").axes) == len(similar.systems().plot().axes) == 6


def test_a_proposal_plots_its_request(single, similar):
    for campaign in (single, similar):
        proposal = campaign.propose()
        labels = [text.get_text() for text in proposal.plot().legends[0].texts]
        assert any(label.startswith(f"request {proposal.request.id}") for label in labels)


def test_the_store_is_in_neither_the_json_nor_a_pickle(single):
    models = single.models()
    assert not [key for key in to_json(models)[0] if key.startswith("_")]
    assert b"eqloop.db" not in pickle.dumps(models)
    copy = pickle.loads(pickle.dumps(models))
    assert copy == models
    assert "<math" in shown(copy[0])["text/html"]


@pytest.mark.parametrize("columns", [["a <b>"], ["a <b>", "$t"]])
def test_the_estimators_models_show_and_plot(columns):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.uniform(1, 2, (20, len(columns))), columns=columns)
    y = 3 * x["a <b>"] ** 2 + rng.normal(0, 0.01, 20)
    fitted = SymbolicRegressor(search=False, hypotheses=["k*`a <b>`^2"], n_jobs=1).fit(x, y)
    assert r"\textit{a \textless{}b\textgreater{}}^{2}" in shown(fitted.model_)["text/latex"]
    assert "a <b>" in Page(shown(fitted.front_)["text/html"]).text
    assert fitted.model_.plot().axes[0].lines[-len(columns)].get_ydata().tolist() == y.tolist()
    assert all("image/png" in shown(thing.plot()) for thing in (fitted.model_, fitted.front_))
