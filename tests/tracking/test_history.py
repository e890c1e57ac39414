from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import make_url

from loop.spec import load_spec
from loop.tracking.history import locate


def spec(**tracking):
    return load_spec({"name": "n", "target": {"name": "y"}, "variables": {"x": {}}, "tracking": tracking})


@pytest.mark.parametrize("folder", ["lab", "100% done?", "a%20b"])
def test_the_default_is_a_database_beside_the_store(tmp_path, folder):
    history = locate(spec(), "one", tmp_path / folder / "lab.db")
    assert make_url(history.uri).database == str(tmp_path / folder / "lab-mlflow" / "mlflow.db")
    assert not list(tmp_path.iterdir())


def test_a_store_on_a_server_keeps_its_history_in_the_users_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert locate(spec(), "one", None).folder.parent == tmp_path / "eqloop" / "mlflow"


def test_the_spec_comes_before_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///environment.db")
    assert locate(spec(), "one", tmp_path / "a.db").uri == "sqlite:///environment.db"
    assert locate(spec(uri="sqlite:///spec.db"), "one", tmp_path / "a.db").uri == "sqlite:///spec.db"


def test_an_experiment_belongs_to_one_campaign_however_it_is_reached(tmp_path):
    served = spec(uri="https://mlflow.invalid")
    name = locate(served, "one", tmp_path / "a.db").experiment
    assert name == locate(served, "one", None).experiment
    assert name == locate(spec(), "one", tmp_path / "a.db").experiment
    assert name != locate(served, "namesake", tmp_path / "a.db").experiment


def test_a_token_that_a_server_repeats_is_not_shown(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "hunter2")
    failure = locate(spec(uri="https://mlflow.invalid"), "one", None).failure("401: Bearer hunter2 expired")
    assert failure.endswith("Bearer *** expired.")


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.text("XYZ@:/?&%# ", max_size=8).map(lambda middle: f"Q{middle}Q"),
    st.sampled_from(
        [
            "https://ann:{}@mlflow.invalid/",
            "https://{}@mlflow.invalid/",
            "https://mlflow.invalid/?access_token={}",
            "postgresql://ann:{}@db.invalid:5432/mlflow",
            "postgresql://db.invalid/mlflow?user=ann&password={}&sslmode=require",
        ]
    ),
)
def test_no_password_is_shown(password, address):
    history = locate(spec(uri=address.format(quote(password, safe=""))), "one", None)
    assert history.shown == address.format("***")
    assert history.redact(f"bad password {password}") == "bad password ***"
    assert "Q" not in repr(history).replace(str(history.folder), "")
