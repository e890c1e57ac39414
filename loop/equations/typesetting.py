"""An equation's text, as `printing` writes it, set as mathematics. Every number keeps its digits."""

from __future__ import annotations

import ast
import re
import unicodedata
from collections import Counter

from loop.equations.markup import GREEK, LATEX, MATHML, Markup
from loop.equations.printing import RESERVED

_WORD = re.compile(r"`[^`]+`|[0-9][0-9.]*(?:e[-+][0-9]+)?|[^\s()*/+-]+")
_UNBROKEN = 4  # factors; a line may end within a longer product
_SYMBOL = 4  # letters, at most, in a name that takes a subscript
_FUNCTIONS = {"log": "ln", "asin": "arcsin", "acos": "arccos", "atan": "arctan"}


def latex(text: str, target: str | None = None) -> str:
    """For mathematics mode. With a `target`, it is `target = text`."""
    return "".join(_Setter(LATEX, text, target).pieces())


def mathml(text: str, target: str | None = None) -> str:
    """An element for each term, or factor of a long one, since browsers break no line within one."""
    pieces = _Setter(MATHML, text, target).pieces()
    return "<wbr>".join(f'<math displaystyle="true"><mrow>{piece}</mrow></math>' for piece in pieces)


class _Setter:
    def __init__(self, markup: Markup, text: str, target: str | None) -> None:
        self.markup, self.target = markup, target
        self.words: list[str] = []
        self.tree = ast.parse(_WORD.sub(self._hide, text), mode="eval").body
        called = {self._word(node.func) for node in ast.walk(self.tree) if isinstance(node, ast.Call)}
        names = {word for word in self.words if not word[0].isdigit()} - called
        self.looks = Counter(map(_parts, names | {target} if target else names))

    def _hide(self, word: re.Match[str]) -> str:
        """Python's parser would respell names and numbers."""
        self.words.append(word[0])
        return f"_{len(self.words) - 1}"

    def _word(self, node: ast.expr | None) -> str:
        return self.words[int(node.id[1:])] if isinstance(node, ast.Name) else ""

    def pieces(self) -> list[str]:
        first, *others = self._terms(self.tree)
        left = self._name(self.target) + self.markup.operator % "=" if self.target else ""
        return [left + first, *others]

    def _terms(self, node: ast.expr) -> list[str]:
        if not _is_sum(node):
            return self._product(node)
        assert isinstance(node, ast.BinOp)
        sign = self.markup.operator % ("+" if isinstance(node.op, ast.Add) else self.markup.minus)
        first, *others = self._product(node.right)
        return [*self._terms(node.left), sign + first, *others]

    def _whole(self, node: ast.expr) -> str:
        return self.markup.row % "".join(self._terms(node))

    def _product(self, node: ast.expr) -> list[str]:
        """One fraction, with its sign in front."""
        above: list[ast.expr] = []
        below: list[ast.expr] = []
        negative = _gather(node, above, below)
        above = [factor for factor in above if self._word(factor) != "1"] or above[:1]
        tens = [factor for factor in below if self._word(self._logarithm_of(factor)) == "10"]
        logarithms = [factor for factor in above if self._logarithm_of(factor)]
        common = logarithms[: len(tens)]  # log(x)/log(10)
        below = [factor for factor in below if factor not in tens[: len(common)]]
        if below:
            pieces = [self.markup.fraction % (self._side(above, common), self._side(below, []))]
        else:
            pieces = self._factors(above, common)
        first, *others = pieces if len(pieces) > _UNBROKEN else ["".join(pieces)]
        return [self.markup.negative % first if negative else first, *others]

    def _side(self, factors: list[ast.expr], common: list[ast.expr]) -> str:
        """Of a fraction, whose line makes brackets needless around a lone sum."""
        if len(factors) == 1 and not common:
            return self._whole(factors[0])
        return self.markup.row % "".join(self._factors(factors, common))

    def _logarithm_of(self, node: ast.expr) -> ast.expr | None:
        return node.args[0] if isinstance(node, ast.Call) and self._word(node.func) == "log" else None

    def _factors(self, factors: list[ast.expr], common: list[ast.expr]) -> list[str]:
        """`common` are the logarithms among them that are to base 10."""
        markup, pieces = self.markup, []
        for before, factor in zip([None, *factors], factors, strict=False):
            text = ""
            if before is not None:
                # Side by side, two numbers would read as one, and a name and a bracket as a call.
                first = factor.left if isinstance(factor, ast.BinOp) and not _is_sum(factor) else factor
                after_name = self._word(before) and not self._word(before)[0].isdigit()
                unclear = self._word(first)[:1].isdigit() or (after_name and isinstance(first, ast.BinOp))
                text = markup.dot if unclear else markup.times
            if factor in common and (argument := self._logarithm_of(factor)):
                text += markup.log10 % (markup.brackets % self._whole(argument))
            else:
                text += self._factor(factor)
            pieces.append(text)
        return pieces

    def _factor(self, node: ast.expr) -> str:
        markup, word = self.markup, self._word(node)
        match node:
            case ast.Name() if word[0].isdigit():
                digits, _, tens = word.partition("e")
                exponent = tens and str(int(tens)).replace("-", markup.minus)
                return markup.scientific % (digits, exponent) if tens else markup.number % digits
            case ast.Name():
                return self._name(word)
            case ast.Call(func=function, args=[argument]):
                name, inner = self._word(function), self._whole(argument)
                if name in markup.enclosing:
                    return markup.enclosing[name] % inner
                return markup.call % (_FUNCTIONS.get(name, name), markup.brackets % inner)
            case ast.BinOp(op=ast.Pow()):
                return self._power(node.left, node.right)
        return markup.brackets % self._whole(node)

    def _power(self, base: ast.expr, power: ast.expr) -> str:
        markup, exponent = self.markup, self._whole(power)
        above: list[ast.expr] = []
        below: list[ast.expr] = []
        negative = _gather(power, above, below)
        if len(above) == len(below) == 1 and all(self._word(part).isdecimal() for part in above + below):
            top, bottom = self._word(above[0]), self._word(below[0])
            if (negative, top, bottom) == (False, "1", "2"):
                return markup.enclosing["sqrt"] % self._whole(base)
            exponent = markup.number % f"{markup.minus * negative}{top}/{bottom}"
        bare = isinstance(base, ast.Name) and not re.match("[0-9.]+e", self._word(base))
        return markup.power % (self._factor(base) if bare else markup.brackets % self._whole(base), exponent)

    def _name(self, name: str) -> str:
        markup, (letters, *indices) = self.markup, _parts(name)
        if self.looks[_parts(name)] > 1:  # Such as x1 and x_1.
            return markup.word(name.strip("`"), False)
        if not indices:
            return markup.word(letters, False)
        comma = (markup.operator % ",").strip()
        below = markup.row % comma.join(markup.word(index, True) for index in indices)
        return markup.subscript % (markup.word(letters, False), below)


def _is_sum(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)


def _gather(node: ast.expr, above: list[ast.expr], below: list[ast.expr]) -> bool:
    """Sorts a product's factors above and below the line, and tells whether it is negative."""
    match node:
        case ast.UnaryOp():
            return not _gather(node.operand, above, below)
        case ast.BinOp(op=ast.Mult()):
            return _gather(node.left, above, below) != _gather(node.right, above, below)
        case ast.BinOp(op=ast.Div()):
            return _gather(node.left, above, below) != _gather(node.right, below, above)
    above.append(node)
    return False


def _parts(name: str) -> tuple[str, ...]:
    """The letters of a name, then its subscripts: T0, k_cat, x_1_2 and lambda_ as a reader expects them."""
    if not name.isidentifier():
        return (name.strip("`"),)
    name = unicodedata.normalize("NFKC", name.rstrip("_") if name.rstrip("_") in RESERVED else name)
    first, *indices = name.split("_")
    # Two words, as in Vapour_pressure, are one name.
    if not all((first, *indices)) or (len(first) > _SYMBOL and first not in GREEK):
        return (name,)
    if (numbered := re.fullmatch(r"(\D+)([0-9]+)", first)) and (
        len(numbered[1]) == 1 or numbered[1] in GREEK
    ):
        first, indices = numbered[1], [numbered[2], *indices]
    return tuple(GREEK.get(part, part) for part in (first, *indices))
