"""Taking a campaign's equations, tables or report away."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from loop.campaign.access import Access, spec_of
from loop.campaign.models import iteration_of
from loop.campaign.results import Export
from loop.campaign.status import status
from loop.errors import CampaignError
from loop.export.files import write_files
from loop.export.formats import EQUATIONS, FORMATS, TABLES, choose_format
from store.iterations import model_summaries
from store.schema import models

if TYPE_CHECKING:
    from loop.export.formulas import Formula
    from loop.spec import Spec


def export(
    access: Access,
    name: str | None,
    output: str | os.PathLike[str] | None,
    *,
    table: str | None,
    model: int | None,
    system: object,
    composed: bool,
) -> Export:
    path = None if output is None else Path(output).expanduser()
    is_folder = path is not None and (str(output).endswith(("/", os.sep)) or os.path.isdir(path))
    if path and is_folder:
        if name not in (None, "csv") or table or model or composed or system is not None:
            raise CampaignError(f"{output} is a folder, which takes all the tables. For this, name a file.")
        return _every_table(access, path)
    name = choose_format(name, table, path)
    if name not in EQUATIONS and (composed or system is not None):
        raise CampaignError(f"--system and --composed choose an equation. Leave them out for {name}.")
    if name not in (*EQUATIONS, "models", "parameters") and model is not None:
        raise CampaignError(f"--model is for an equation, models or parameters. Leave it out for {name}.")
    if name in EQUATIONS:
        exported = _equation(access, name, model, system, composed)
    else:
        exported = Export(name, FORMATS[name].media_type, _document(access, name, model), model, None, ())
    if path is None:
        return exported
    write_files({path: exported.content}, access.database.address.path)
    return replace(exported, path=str(path))


def _every_table(access: Access, folder: Path) -> Export:
    """Its content is the names of the files."""
    leader = status(access).leader
    names = [
        name for name in TABLES if name != "systems" or (leader and leader.hidden_properties is not None)
    ]
    contents = {folder / f"{name}.csv": _document(access, name, None) for name in names}
    write_files(contents, access.database.address.path)
    return Export("csv", "text/plain", "\n".join(map(str, contents)), None, None, (), str(folder))


def _document(access: Access, name: str, model: int | None) -> str:
    if name == "html":
        from loop.campaign.report import report

        return report(access)
    from loop.campaign.tabulation import tabulate
    from loop.tables.sheets import csv_text

    return csv_text(tabulate(access, name, model))


def _equation(access: Access, name: str, model_id: int | None, system: object, composed: bool) -> Export:
    from loop.export.formulas import Formula
    from loop.systems.model import model_from_json

    with access.read() as transaction:
        iteration = iteration_of(transaction, model_id)
        model_id = model_id or model_summaries(transaction, iteration.id)[0].id
        stored, spec = transaction.get(models, model_id), spec_of(transaction, iteration.spec_id)
    formula = Formula.of(spec.target.name, model_from_json(stored.content), system, composed=composed)
    role = {"leader": "the leader", "rival": "a rival"}.get(stored.summary["role"], "on the front")
    whose = "" if system is None else f", for system {system}"
    notes = [
        f"Model {model_id} of '{spec.name}'{whose}: {role} of iteration {iteration.id}. "
        f"The campaign's state is {status(access).state}.",
        *_units(spec, formula),
    ]
    if formula.varying and name != "numpy":
        notes.append(
            f"Left as names, since they vary: {', '.join(formula.varying)}. --system LABEL fills them in, "
            "and --format systems lists them."
        )
    cells = formula.cells if name == "spreadsheet" else None
    if cells:
        notes.append(f"Put {', '.join(f'{what} in {cell}' for what, cell in cells.items())}.")
    if name == "numpy":
        content = formula.numpy([f"{formula.target} = {formula.display}", *notes])
    else:
        content = getattr(formula, name)()
    return Export(name, FORMATS[name].media_type, content, model_id, cells, tuple(notes))


def _units(spec: Spec, formula: Formula) -> list[str]:
    units = {spec.target.name: spec.target.unit} | {n: spec.entry(n).unit for n in formula.equation.variables}
    stated = [f"{name} in {unit}" for name, unit in units.items() if unit]
    return [f"The constants hold for {', '.join(stated)}."] if stated else []
