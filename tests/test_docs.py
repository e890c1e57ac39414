"""The manual's commands and code are run as they are written."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from loop import Campaign
from loop.cli.main import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    return [shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines()]


def eqloop(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def first_line_of(*arguments):
    """For a command that serves until it is stopped."""
    command = [Path(sys.executable).with_name("eqloop"), *arguments, "--no-browser", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        line = server.stdout.readline()
        server.terminate()
    return json.loads(line)


def test_the_readme_runs_a_campaign():
    def measured(table):
        noise = np.random.default_rng(len(table)).normal(1, 0.02, len(table))
        return table.assign(rate=20 * table["S"] / (0.8 + table["S"]) * noise)

    measured(pd.DataFrame({"S": np.linspace(0.02, 0.5, 12)})).to_csv("results.csv", index=False)
    eqloop(*re.search(r"`eqloop (init --from .*?)`", PAGES[0].read_text())[1].split())
    assert list(tomllib.loads(Path("campaign.toml").read_text())["variables"]) == ["S"]
    Path("campaign.toml").write_text(blocks("README.md", "toml")[0] + "[search]\nseconds = 1\n")
    *steps, last = (words[1:] for words in commands("README.md") if words[0] == "eqloop")
    for words in steps:
        if words == ["ingest", "runs.csv"]:
            measured(pd.read_csv("runs.csv")).to_csv("runs.csv", index=False)
        eqloop(*words)
    assert [(request.status, request.matched) for request in Campaign.open().requests()] == [
        ("fulfilled", 10)
    ]
    assert "<math" in Path("report.html").read_text()
    assert "/experiments/" in first_line_of(*last)["url"]


def test_the_first_campaign_ends_on_substrate_inhibition():
    shutil.copytree(ROOT / "examples/wet_lab", ".", dirs_exist_ok=True)
    spec = Path("campaign.toml")
    spec.write_text(spec.read_text() + "[tracking]\nenabled = false\n")

    def run(words):
        if words[0] == "python":
            subprocess.run([sys.executable, *words[1:]], check=True)
        else:
            eqloop(*words[1:])

    steps = [words for words in commands("docs/first-campaign.md") if words != ["eqloop", "ui"]]
    turn = steps.index(["eqloop", "propose", "--csv", "runs.csv"])
    for words in steps[: turn + 1]:
        run(words)
    while not Campaign.open().status().done:
        for words in (*steps[turn + 1 : turn + 3], steps[turn]):
            run(words)
    for words in steps[turn + 3 :]:
        run(words)
    s = np.geomspace(0.05, 60, 30)
    predicted = Campaign.open().predict(pd.DataFrame({"S": s}))["value"]
    np.testing.assert_allclose(predicted, 20 * s / (0.8 + s + s**2 / 6), rtol=0.03)


def test_the_python_page_runs():
    campaign, estimator, systems = (dict[str, object]() for _ in range(3))
    for code, names in zip(blocks("docs/python.md", "python"), (campaign, estimator, systems), strict=True):
        exec(code, names)
    assert campaign["status"].leader.form == "a*x"
    assert estimator["model"].model_.form == "a*exp(b*t)"
    assert systems["model"].model_.varying == ("a",)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], link


def test_the_architecture_page_lists_the_layers_in_order():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]
    layers = [
        re.findall(r"loop\.(\w+)", layer) for layer in settings["importlinter"]["contracts"][0]["layers"]
    ]
    cells = re.findall(r"^\| (`loop/.*?) \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    assert [re.findall(r"loop/(\w+)", cell) for cell in cells] == layers


def test_every_package_is_shipped():
    shipped = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [".".join(file.parent.relative_to(ROOT).parts) for file in ROOT.glob("loop/**/__init__.py")]
    assert set(found) <= set(shipped)
