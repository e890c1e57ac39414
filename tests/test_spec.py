import json
import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from loop.design.policy import Policy
from loop.design.space import Variable
from loop.discovery.settings import Hypothesis, Settings
from loop.errors import DesignError, SpecError
from loop.spec import Spec, check_edit, load_spec

SMALLEST = 'name = "é"\n[target]\nname = "y"\n[variables.x]\n'
HYPOTHESIS = '[[hypotheses]]\nname = "h"\nequation = "a * x"\n'


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "campaign.toml").write_bytes(text.encode(encoding))
        return load_spec(tmp_path / "campaign.toml")

    return load


def test_defaults_are_those_of_the_search_and_the_design(load):
    assert (load(SMALLEST).settings(), load(SMALLEST).policy()) == (Settings(), Policy())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_spec_saved_on_windows(load, encoding):
    assert load(SMALLEST.replace("\n", "\r\n"), encoding) == load(SMALLEST)


def test_accents_need_no_quotes_a_unit_may_be_empty_and_a_hypothesis_unnamed(load):
    spec = load(SMALLEST + '[variables.Température]\nunit = ""\n[[hypotheses]]\nequation = "a * x"')
    assert (spec.variables["Température"].unit, spec.hypotheses[0].name) == (None, "a * x")


def test_the_example_in_the_docs(load):
    page = (Path(__file__).parents[1] / "docs" / "spec.md").read_text(encoding="utf-8")
    spec = load(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert Spec.from_json(json.loads(json.dumps(spec.to_json(), allow_nan=False))) == spec
    assert spec.settings().hypotheses == (Hypothesis("power law", "a * I^b", {"b": 1}, {"a": (0, math.inf)}),)
    assert spec.policy() == Policy(batch=8, budget=200, goal={"I": 15})
    space = spec.space(np.array([[1.0, 2, 7], [9, 2, 3]]))
    assert space.variables == (
        Variable("I", 0.1, 5, log=True, step=0.05, cost=2),
        Variable("B", 1, 5, values=(1, 2, 5)),
        Variable("n", 3, 7, controllable=False),
    )
    assert space.constraints[0].holds({"I": [1, 4], "B": [2, 2]}).tolist() == [True, False]


def test_a_variable_needs_a_range_or_data(load):
    with pytest.raises(DesignError, match=r"Add range = \[low, high\] under \[variables.x\]"):
        load(SMALLEST).space(np.empty((0, 1)))


def in_target(line):
    return SMALLEST.replace("[variables", f"{line}\n[variables")


REFUSED = {
    "": "name is missing",
    SMALLEST + "rnage = [0, 1]": "variables.x: 'rnage' is not a known key. Did you mean 'range'?",
    SMALLEST + "[serach]": "Did you mean 'search'?",
    SMALLEST + "[search]\nbatch = 3": "It belongs under [proposal]",
    SMALLEST + "range = [2, 1]": "variables.x.range: it must be [low, high] with low below high",
    SMALLEST + "range = [0,5, 1,5]": "two numbers",
    SMALLEST + "range = [0, inf]": "finite",
    SMALLEST + 'range = [0, 1]\nscale = "log"': "needs settings above zero",
    SMALLEST + 'scale = "Log"': "Did you mean 'log'?",
    SMALLEST + "range = [0.1, 0.9]\nstep = 1": "no multiple of step 1",
    SMALLEST + "range = [0, 1]\nvalues = [2]": "outside range",
    SMALLEST + "step = 1\nvalues = [2]": "Keep one",
    SMALLEST + "cost = 0": "variables.x.cost: it must be greater than 0",
    SMALLEST + "step = true": "not true",
    SMALLEST + "step = 0,5": "line 5",
    SMALLEST + 'column = "y"': "both read the column 'y'",
    SMALLEST + "[variables.y]": "y is both the target and a variable",
    SMALLEST + '[variables."flow rate"]': 'column = "flow rate"',
    SMALLEST + "".join(f"[variables.v{i}]\n" for i in range(100)): "at most 100",
    in_target("sigma = -1"): "target.sigma: it must be a number above zero",
    in_target('sigma = 1\nnoise = "relative"'): "Keep one",
    SMALLEST + "[search]\nenabled = false": "nothing is left to fit",
    SMALLEST + '[search]\nfunctions = ["sine"]': "search.functions[1]: 'sine' is not a choice here",
    SMALLEST + '[search]\nblocks = ["exp(-e / X)"]': "uses none of the variables",
    SMALLEST + '[proposal]\nconstraints = "x < 1"': "a list in [square brackets]",
    SMALLEST + '[proposal]\nconstraints = ["z < 1"]': "z is not a known name",
    SMALLEST + "[proposal]\ngoal = { X = 1 }": "proposal.goal: 'X' is not a variable. Did you mean 'x'?",
    SMALLEST + "[proposal]\nbatch = 2.5": "a whole number",
    SMALLEST + HYPOTHESIS * 2: "another hypothesis has this name",
    SMALLEST + HYPOTHESIS[1:].replace("]]", "]"): "double brackets",
    SMALLEST + HYPOTHESIS.replace("a *", "y *"): "uses the target",
    SMALLEST + HYPOTHESIS.replace("a *", "a"): "hypothesis 'h': Cannot read",
    SMALLEST + HYPOTHESIS.replace("* x", "* X"): "uses none of the variables. Write x for X",
    SMALLEST + '[[hypotheses]]\nname = "h"': "hypotheses[1].equation is missing",
    SMALLEST + HYPOTHESIS + "start = { x = 1 }": "'x' is not a parameter",
    SMALLEST + HYPOTHESIS + "start = { a = -1 }\nbounds = { a = [0, inf] }": "outside its bounds",
    SMALLEST + HYPOTHESIS + "bounds = { a = [nan, 1] }": "low below high",
    "a = " + "[" * 5000: "nested too deeply",
    "#" * 1_000_001: "over the limit",
}


@pytest.mark.parametrize("text", REFUSED, ids=list(REFUSED.values()))
def test_a_mistake_gets_one_message(load, text):
    with pytest.raises(SpecError, match=re.escape(REFUSED[text])):
        load(text)


def test_a_goal_may_name_some_variables(load):
    assert load(SMALLEST + "[variables.z]\n[proposal]\ngoal = { z = 9 }").policy().goal == {"z": 9}


def test_edits(load):
    old = load(SMALLEST + 'unit = "mm"')
    check_edit(old, load(in_target('unit = "s"') + 'unit = "mm"\nrange = [0, 1]\n[variables.z]\ndefault = 1'))
    for new in (SMALLEST + 'unit = "m"', SMALLEST, SMALLEST.replace('"y"', '"w"') + 'unit = "mm"'):
        with pytest.raises(SpecError, match="cannot change"):
            check_edit(old, load(new))


def test_loading_needs_no_numpy(tmp_path):
    (tmp_path / "c.toml").write_text(SMALLEST + HYPOTHESIS + '[proposal]\nconstraints = ["x < 1"]', "utf-8")
    script = "import sys, loop.spec; loop.spec.load_spec(sys.argv[1]); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "c.toml"]).strip() == b"False"
