"""The pieces of a typeset equation, in LaTeX that needs no package and in MathML."""

from __future__ import annotations

import html
import re
from collections.abc import Callable
from dataclasses import dataclass

_LOWER = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon"
_UPPER = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"  # The others look Latin.
GREEK = dict(
    zip(f"{_LOWER} phi chi psi omega {_UPPER}".split(), "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", strict=True)
)
_COMMANDS = {letter: rf"\{name}" for name, letter in GREEK.items()}
_TEX_ESCAPES = {mark: rf"\{mark}" for mark in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


@dataclass(frozen=True)
class Markup:
    """Each text is a template for the % operator."""

    word: Callable[[str, bool], str]  # a name or a part of one, and whether it is a subscript
    number: str
    scientific: str
    row: str
    operator: str
    times: str  # between factors that can stand side by side
    dot: str  # and between the others
    minus: str
    negative: str
    brackets: str
    fraction: str
    power: str
    subscript: str
    call: str
    log10: str
    enclosing: dict[str, str]  # the functions that are drawn around their argument


def _tex_word(word: str, is_subscript: bool) -> str:
    if word in _COMMANDS or (len(word) == 1 and word.isascii() and word.isalnum()) or word.isdecimal():
        return _COMMANDS.get(word, word)
    if len(parts := re.findall(f"[{''.join(_COMMANDS)}]|[^{''.join(_COMMANDS)}]+", word)) > 1:
        return "".join(f"{{{_tex_word(part, is_subscript)}}}" for part in parts)
    # Mathematics has no accents or spaces.
    mode = "math" if word.isascii() and word.replace("_", "a").isalnum() else "text"
    escaped = "".join(_TEX_ESCAPES.get(letter, letter if letter.isprintable() else " ") for letter in word)
    return rf"\{mode}{'rm' if is_subscript else 'it'}{{{escaped}}}"


def _mathml_word(word: str, is_subscript: bool) -> str:
    if word.isdecimal():
        return f"<mn>{word}</mn>"
    slant = "" if is_subscript or len(word) == 1 else ' style="font-style:italic"'
    return f"<mi{slant}>{html.escape(word)}</mi>"


LATEX = Markup(
    word=_tex_word,
    number="%s",
    scientific=r"%s \times 10^{%s}",
    row="%s",
    operator=" %s ",
    times=r"\,",
    dot=r" \cdot ",
    minus="-",
    negative="-%s",
    brackets=r"\left(%s\right)",
    fraction=r"\frac{%s}{%s}",
    power="%s^{%s}",
    subscript="%s_{%s}",
    call=r"\%s%s",
    log10=r"\log_{10}%s",
    enclosing={"sqrt": r"\sqrt{%s}", "Abs": r"\left|%s\right|", "floor": r"\left\lfloor %s \right\rfloor"},
)
MATHML = Markup(
    word=_mathml_word,
    number="<mn>%s</mn>",
    scientific="<mrow><mn>%s</mn><mo>×</mo><msup><mn>10</mn><mn>%s</mn></msup></mrow>",
    row="<mrow>%s</mrow>",
    operator='<mo form="infix">%s</mo>',
    times='<mspace width="0.17em"></mspace>',
    dot="<mo>⋅</mo>",
    minus="−",
    negative='<mrow><mo form="prefix">−</mo>%s</mrow>',
    brackets="<mrow><mo>(</mo>%s<mo>)</mo></mrow>",
    fraction="<mfrac>%s%s</mfrac>",
    power="<msup>%s%s</msup>",
    subscript="<msub>%s%s</msub>",
    call="<mrow><mi>%s</mi>%s</mrow>",
    log10="<mrow><msub><mi>log</mi><mn>10</mn></msub>%s</mrow>",
    enclosing={
        "sqrt": "<msqrt>%s</msqrt>",
        "Abs": "<mrow><mo>|</mo>%s<mo>|</mo></mrow>",
        "floor": "<mrow><mo>⌊</mo>%s<mo>⌋</mo></mrow>",
    },
)
