"""An equation as the source of a function that needs NumPy alone."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING

from loop.equations.parser import ALIASES, FUNCTIONS
from loop.equations.printing import Notation, spell, symbols

if TYPE_CHECKING:
    from loop.equations.equation import Equation

_NUMPY_NAMES = {ours: theirs for theirs, ours in ALIASES.items() if theirs.startswith("arc")}
NUMPY = Notation({name: f"np.{_NUMPY_NAMES.get(name, name)}" for name in FUNCTIONS}, pi="np.pi")

_LOOKUP = """
def _parameters(system):
    labels, places = np.unique(np.asarray(system).astype(str), return_inverse=True)
    # A label that was read as the number 3.0 is system "3".
    labels = [label if label in SYSTEMS else label.removesuffix(".0") for label in labels.tolist()]
    if unknown := [label for label in labels if label not in SYSTEMS]:
        raise ValueError(f"There is no system {unknown[0]!r}. The first are {list(SYSTEMS)[:5]}.")
    return np.array([SYSTEMS[label] for label in labels], dtype=float).T[:, places.reshape(np.shape(system))]
"""


def numpy_source(
    equation: Equation,
    values: Iterable[float],
    systems: Mapping[str, Iterable[float]] | None = None,
    notes: Iterable[str] = (),
) -> str:
    """A module that defines `predict(*variables)`, or with `systems` `predict(*variables, system)`.

    `systems` maps each label to its values of all the parameters. `notes` open the module, as comments.
    """
    header = _comments(notes) + "import numpy as np\n\n"
    if systems is None:
        return f"{header}\n{_function(equation, values)}"
    rows = "".join(f"    {label!r}: {[float(value) for value in own]},\n" for label, own in systems.items())
    table = _comments([f"Each system's {', '.join(equation.parameters)}"]) + f"SYSTEMS = {{\n{rows}}}\n"
    return f"{header}{table}\n{_LOOKUP}\n\n{_function(equation, None)}"


def _function(equation: Equation, values: Iterable[float] | None) -> str:
    """Without `values`, it takes a system too, and looks them up."""
    names = _identifiers(equation, reserved=("np", "_parameters", "_value", "__debug__"))
    variables, parameters = names[: len(equation.variables)], names[len(equation.variables) :]
    lines = [f"{variable} = np.asarray({variable}, dtype=np.float64)" for variable in variables]
    if values is None:
        system = symbols(["system"], [], names)[0]
        arguments = [*variables, system]
        lines.append(f"[{', '.join(parameters)}] = _parameters({system})")
    else:
        arguments = variables
        # Not Python's floats, which raise on a division by zero and turn complex under a root.
        lines += [f"{p} = np.float64({float(value)!r})" for p, value in zip(parameters, values, strict=True)]
    lines += [
        'with np.errstate(all="ignore"):',
        f"    _value = {spell(equation.expression, variables, parameters, NUMPY)}",
        f"_value = np.broadcast_arrays(_value, {', '.join(arguments)})[0]",
        "return np.where(np.isfinite(_value), _value, np.nan)[()]",
    ]
    docstring = '"""Takes numbers or arrays. Gives NaN where the equation is undefined."""'
    return f"def predict({', '.join(arguments)}):\n" + "".join(
        f"    {line}\n" for line in [docstring, *lines]
    )


def _identifiers(equation: Equation, reserved: Collection[str]) -> list[str]:
    """Distinct Python names for the variables, then the parameters. A column's name may be any text."""

    def identifier(name: str) -> str:
        word = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in name)
        return word if word.isidentifier() else f"_{word}"

    return symbols([identifier(name) for name in equation.variables], equation.parameters, reserved)


def _comments(notes: Iterable[str]) -> str:
    """A line for each note, whatever it holds. Python would take `coding:` in one for an encoding."""
    lines = ("".join(letter if letter.isprintable() else " " for letter in note) for note in notes)
    return "".join(f"# {re.sub('(?<=coding)(?=[:=])', ' ', line)}".rstrip() + "\n" for line in lines)
