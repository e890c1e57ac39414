"""Each exported notation, evaluated by something that shares no code with the exporter."""

import math
import re
from xml.etree import ElementTree

import numpy as np
import sympy
from sympy.parsing.latex import parse_latex

from loop.equations.typesetting import latex


def by_numpy(source, *arguments):
    namespace = {}
    exec(compile(source.encode(), "exported.py", "exec"), namespace)
    return namespace["predict"](*arguments)


def by_sympy(text, inputs):
    """`inputs` maps each symbol's name to its column."""
    return _evaluate(sympy.sympify(text), inputs)


def by_latex(text, inputs):
    """SymPy's parser knows few ways to write a name, so each becomes a capital letter."""
    letters = dict(zip(inputs, "ABCFGHJKLMPQ", strict=False))
    written = {latex(name): letter for name, letter in letters.items()}
    names = "|".join(map(re.escape, sorted(written, key=len, reverse=True)))
    text = re.sub(rf"{names}|\\[a-z]+", lambda found: written.get(found[0], found[0]), text)
    text = re.sub(r"\\(left|right)\|", "|", text)  # It takes these for a bra and a ket.
    expression = parse_latex(text.replace(r"\,", r" \cdot ")).subs(sympy.Symbol("pi"), sympy.pi)
    return _evaluate(expression.doit(), {letters[name]: column for name, column in inputs.items()})


def by_mathml(text, inputs):
    """For names of one letter."""

    def python(node):
        parts = [python(child) for child in node]
        if node.tag in ("mfrac", "msup"):
            top, bottom = parts
            return f"(({top}){'/' if node.tag == 'mfrac' else '**'}({bottom}))"
        if node.tag == "mrow" and parts[0] in ("|", "⌊"):
            return f"{'Abs' if parts[0] == '|' else 'floor'}({''.join(parts[1:-1])})"
        special = {"mspace": "*", "msub": "log10", "msqrt": f"sqrt({''.join(parts)})"}
        return special.get(node.tag, node.text or "".join(parts))

    plain = python(ElementTree.fromstring(f"<all>{text.replace('<wbr>', '')}</all>"))
    plain = plain.translate(str.maketrans({"−": "-", "×": "*", "⋅": "*", "π": "pi"})).replace("arc", "a")
    return _evaluate(sympy.sympify(plain, {"log10": lambda inner: sympy.log(inner, 10)}), inputs)


def _evaluate(expression, inputs):
    assert {symbol.name for symbol in expression.free_symbols} <= set(inputs)
    plain = {sympy.Symbol(name): sympy.Symbol(f"v{place}") for place, name in enumerate(inputs)}
    function = sympy.lambdify(list(plain.values()), expression.xreplace(plain), "numpy")
    with np.errstate(all="ignore"):
        return function(*(np.asarray(column, float) for column in inputs.values()))


def by_spreadsheet(formula, cells):
    """As Excel reads it: a minus binds before ^, and ^ groups from the left."""
    assert formula.startswith("=")
    tokens = re.findall(r"[0-9.]+(?:e[-+][0-9]+)?|[A-Z][A-Z0-9]*|\S", formula[1:])[::-1]
    levels = [{"+": np.add, "-": np.subtract}, {"*": np.multiply, "/": np.divide}, {"^": np.power}]
    functions = {"LN": np.log, "INT": np.floor, "ASIN": np.arcsin, "ACOS": np.arccos, "ATAN": np.arctan}
    functions |= {n.upper(): getattr(np, n) for n in "exp log10 sqrt sin cos tan sinh cosh tanh abs".split()}  # noqa: SIM905

    def chain(level=0):
        if level == len(levels):
            return atom()
        value = chain(level + 1)
        while tokens and tokens[-1] in levels[level]:
            value = levels[level][tokens.pop()](value, chain(level + 1))
        return value

    def atom():
        token = tokens.pop()
        if token == "-":
            return -atom()
        if token == "(":
            value = chain()
            assert tokens.pop() == ")"
            return value
        if token == "PI":
            assert (tokens.pop(), tokens.pop()) == ("(", ")")
            return math.pi
        if token in functions:
            return functions[token](atom())
        return np.asarray(cells.get(token, token), float)

    with np.errstate(all="ignore"):
        value = chain()
    assert not tokens
    return value
