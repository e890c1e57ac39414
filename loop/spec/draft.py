"""A first campaign.toml, with comments, from a file of measurements."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath

import pandas as pd

from loop.errors import SpecError, TableError
from loop.spec.fields import MAX_TEXT
from loop.spec.loading import parse_spec
from loop.spec.sections import MAX_VARIABLES
from loop.tables.headers import fold
from loop.tables.numbers import is_empty
from loop.tables.rows import read_rows
from loop.tables.sources import Source, load
from loop.tables.survey import Found, Survey, survey

LOG_SPAN = 100  # from the least value to the greatest, for a log scale to be considered

_SIGMA = r"(?i)(?:\b|_)(?:sigma|σ|sd|std|stdev|se|sem|err|error|unc|uncertainty)(?:\b|_)|±"
_LABEL = (
    r"(?i)(?:^|[ _])(?:id|no\.?|nr\.?|#)$"
    r"|^(?:index|row|run|rep|replicate|repeat|subject|batch|unnamed: \d+)$"
)


@dataclass(frozen=True)
class Draft:
    text: str
    target: str
    variables: tuple[str, ...]
    options: dict[str, str]  # that `ingest` needs to read the file
    problem: str | None  # why `ingest` would refuse the file as it is

    def save(self, path: str) -> None:
        try:
            with open(path, "x", encoding="utf-8") as file:
                file.write(self.text)
        except FileExistsError:
            raise SpecError(
                f"{path} exists, and was left as it is. Remove it, or give the draft another name: "
                "eqloop init NAME.toml --from FILE --target HEADER."
            ) from None
        except OSError as error:
            raise SpecError(f"Cannot write {path}: {error.strerror}.") from None


def draft_spec(
    source: Source,
    target: str,
    name: str | None = None,
    *,
    where: str | None = None,
    sheet: str | int | None = None,
    table: str | int | None = None,
    decimal: str | None = None,
) -> Draft:
    """Every column of numbers that varies, and has one wherever the target does, becomes a variable."""
    file = load(source)
    found = survey(file, target, sheet, table, decimal)
    names = _names([found.target, *found.others])
    reasons = _reasons(found)
    ranges = {names[column]: column.numbers for column in reasons}
    options = found.options | ({"where": where} if where else {})
    name = name or PurePath(found.source).stem.strip()[:MAX_TEXT] or "campaign"
    text, problem = "\n".join(_lines(name, found, names, reasons, ranges)), None
    spec = parse_spec(f"The draft for {found.source}", text.encode())
    try:
        ranges |= dict(read_rows(file, spec, **options).values.items())  # type: ignore[arg-type]
        text = "\n".join(_lines(name, found, names, reasons, ranges))
    except TableError as error:
        problem = str(error)
    return Draft(text + "\n", spec.target.name, spec.names, options, problem)


def _names(columns: list[Found]) -> dict[Found, str]:
    names: dict[Found, str] = {}
    for column in columns:
        words = (
            unicodedata.normalize("NFKC", column.header)
            .replace("'", " prime ")
            .replace('"', " double prime ")
        )
        spaced = "".join(letter if f"_{letter}".isidentifier() else " " for letter in words)
        base = "_".join(spaced.split())[:60]
        name = base = base if base.isidentifier() else f"x_{base}".rstrip("_")
        # A name must not be taken for the header of another column.
        taken = {*names.values(), *(other.header for other in columns if other is not column)}
        number = 1
        while name in taken:
            number += 1
            name = f"{base}_{number}"
        names[column] = name
    return names


def _reasons(found: Survey) -> dict[Found, str]:
    """For each column of numbers, why it is no variable; empty for those that are."""
    reasons, ranks = {}, {}
    for column in found.others:
        gaps, varies = int(column.numbers.isna().sum()), column.numbers.nunique() > 1
        if gaps == len(column.numbers):
            continue
        objections = {
            f"{gaps:,} of the {len(column.numbers):,} rows {'has' if gaps == 1 else 'have'} no number": gaps,
            "it is the same in every row": not varies and len(column.numbers) > 1,
            "it looks like a label": _is_label(column),
            "it looks like an error of measurement": _is_sigma(column),
        }
        reasons[column] = next((reason for reason, holds in objections.items() if holds), "")
        ranks[column] = (not varies, gaps)
    if not reasons:
        raise TableError(
            f"{found.source} has no named column of numbers beside {found.target.header!r}, so nothing can "
            "be a variable. Add a column for each setting."
        )
    chosen = [column for column, reason in reasons.items() if not reason] or [
        min(ranks, key=ranks.__getitem__)
    ]
    reasons |= dict.fromkeys(chosen, f"a spec has at most {MAX_VARIABLES} variables")
    return reasons | dict.fromkeys(chosen[:MAX_VARIABLES], "")


def _is_label(column: Found) -> bool:
    whole = (column.numbers.dropna() % 1 == 0).all()
    return column.numbers.isna().all() or bool(whole and not column.unit and re.search(_LABEL, column.header))


def _is_sigma(column: Found) -> bool:
    return bool(re.search(_SIGMA, column.header)) and bool((column.numbers > 0).all())


def _repeats(column: Found) -> bool:
    """Whether it may name a few things that were each measured several times."""
    n_labels = column.cells.nunique()
    if is_empty(column.cells).any() or not 1 < n_labels <= len(column.cells) / 2:
        return False
    numbered = column.numbers.iloc[0] == 1 and column.numbers.diff().iloc[1:].isin([0, 1]).all()
    return bool(numbered) or _is_label(column)


def _lines(
    name: str, found: Survey, names: dict[Found, str], reasons: dict[Found, str], ranges: dict[str, pd.Series]
) -> Iterator[str]:
    spare = [column for column in found.others if reasons.get(column) != ""]
    repeating = [column for column in found.others if _repeats(column)]
    yield f"# Drafted from {_quoted(found.source)}. Check each entry, then run `eqloop init`."
    yield f"name = {_quoted(name)}"
    for column in spare:
        is_run = column.numbers.isna().all() and fold(column.header) in ("run", "eqlooprun")
        if _is_label(column) and column.cells.is_unique and not (is_run or is_empty(column.cells).any()):
            yield f"# id = {_quoted(column.header)}  # if it identifies a row in all your files"
    yield f"\n[target]\nname = {_quoted(names[found.target])}"
    yield from _source(found.target, names[found.target])
    for column in filter(_is_sigma, spare):
        yield f"# sigma = {_quoted(column.header)}  # if it is the standard deviation of each reading"
    for column in repeating:
        yield f"# group = {_quoted(column.header)}  # if rows that share it err together"
    yield "\n# Remove what the target cannot depend on, such as other results of the experiment."
    yield "# Each range is that of the data: set it to where experiments are possible."
    yield "# Add controllable = false to a variable that is recorded but cannot be set."
    for column in sorted(reasons, key=lambda column: bool(reasons[column])):
        key = names[column] if names[column].isascii() else _quoted(names[column])
        entry = [f"[variables.{key}]", *_source(column, names[column]), *_span(ranges[names[column]])]
        if reasons[column]:
            entry = [f"# {line}" for line in (f"Left out, because {reasons[column]}:", *entry)]
        yield "\n" + "\n".join(entry)
    if repeating:
        yield "\n# If the rows are from similar systems, which share a form but not its constants:"
        yield "# [systems]"
    for column in repeating:
        advice = "" if column in spare else f"; then remove the variable {names[column]}"
        yield f"# column = {_quoted(column.header)}  # {column.cells.nunique():,} systems{advice}"


def _source(column: Found, name: str) -> Iterator[str]:
    if column.header != name:
        yield f"column = {_quoted(column.header)}"
    if column.unit:
        yield f"unit = {_quoted(column.unit)}"


def _span(numbers: pd.Series) -> Iterator[str]:
    low, middle, high = (float(value) for value in (numbers.min(), numbers.median(), numbers.max()))
    if low < high:
        yield f"range = [{low!r}, {high!r}]"
    # However far they reach, evenly spread values have their median near high / 2, not the geometric mean.
    if 0 < LOG_SPAN * low <= high and middle < low**0.25 * high**0.25 * (high / 2) ** 0.5:
        yield 'scale = "log"'


def _quoted(text: str) -> str:
    """As a TOML string on one line, which also cannot end a comment. JSON's escapes are TOML's too."""
    return json.dumps(text.encode(errors="replace").decode(), ensure_ascii=False).replace("\x7f", r"\u007f")
