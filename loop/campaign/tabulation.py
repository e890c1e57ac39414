"""What the store holds, as flat tables at full precision."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from loop.campaign.access import Access, spec_of
from loop.campaign.requests import all_requests
from loop.campaign.results import to_json
from loop.campaign.systems import report_systems
from loop.tables.headers import GROUP, ID, RUN, SIGMA, SYSTEM, Column, columns_of, match_header, name_and_unit
from store.campaigns import Record, Transaction
from store.iterations import iteration_outcomes, model_summaries
from store.measurements import extras_of, list_imports, load
from store.schema import assessments, in_utc, iterations, models

Row = dict[str, Any]

_STORED = {SYSTEM: "system_label", SIGMA: "sigma", GROUP: "group_label", ID: "id_label", RUN: "run_label"}
_ESTIMATE = ("value", "stderr", "low", "high", "determined")
_EXPECTED = ("value", "prediction_low", "prediction_high")
_HEADERS = {
    "models": "id iteration role hypothesis equation display form size weight score rss noise",
    "parameters": "model iteration role name value stderr low high determined varies",
    "requests": "id iteration purpose status status_reason runs matched passed distance explanation",
    "runs": "request run done value prediction_low prediction_high",
    "verdicts": "request model role form rows chi_square p_value passed sharp",
    "iterations": "id finished measurements state leader equation rivals outliers seed fits seconds "
    "interrupted revision version",
}


def tabulate(access: Access, name: str, model: int | None) -> pd.DataFrame:
    """`name` is one of the export's TABLES."""
    if name == "measurements":
        return _measurements(access)
    if name == "systems":
        return pd.DataFrame(_systems(access), dtype=object)
    if name in ("models", "parameters"):
        rows = list((_models if name == "models" else _parameters)(_stored_models(access, model)))
    else:
        makers = {"requests": _requests, "runs": _runs, "verdicts": _verdicts, "iterations": _iterations}
        rows = list(makers[name](access))
    headers = dict.fromkeys([*(key for row in rows for key in row), *_HEADERS[name].split()])
    return pd.DataFrame(rows, columns=list(headers), dtype=object)  # Whole numbers stay whole beside gaps.


def _measurements(access: Access) -> pd.DataFrame:
    """Under the lab's headers. A retracted reading stands aside, so that no ingest can revive it."""
    with access.read() as transaction:
        spec, sources = spec_of(transaction), list_imports(transaction)
        wanted = ["target", "line", "request_id", "retraction_reason", "extras", *_STORED.values()]
        batch = load(transaction, spec.recorded, wanted)
    stored, target = batch.columns, spec.target.name
    retracted = stored["retraction_reason"].notna()
    values = dict(zip(spec.recorded, batch.settings.T, strict=True))
    values |= {key: stored[name] for key, name in _STORED.items()} | {
        target: stored["target"].mask(retracted)
    }
    columns = columns_of(spec, with_target=True)
    table: dict[str, Any] = {}
    for column in columns:
        table.setdefault(_header(column), values[column.key])
    kept = [
        extras_of(sources[number - 1], batch.take(rows)).set_axis(rows)
        for number, rows in stored.groupby("import_id").indices.items()
        if sources[number - 1].extra_columns
    ]
    ours = {
        "id": stored["id"],
        "import": stored["import_id"],
        "line": stored["line"],
        "request": stored["request_id"],
        "retracted": stored["retraction_reason"],
        f"retracted {target}": stored["target"].where(retracted),
    }
    for prefix, spare in (("kept", pd.concat(kept) if kept else {}), ("eqloop", ours)):
        for header, cells in spare.items():
            while header in table or match_header([header], columns).matches:
                header = f"{prefix} {header}"
            table[header] = cells
    return pd.DataFrame(table, index=stored.index)


def _header(column: Column) -> str:
    """Values are in the spec's unit. Under a header that states another, they would be converted again."""
    stated = next(name_and_unit(column.header), (None, column.unit))[1]
    return column.header if column.unit in (None, stated) else column.key


def _stored_models(access: Access, model: int | None) -> Sequence[Record]:
    with access.read() as transaction:
        if model is not None:
            return [transaction.get(models, model)]
        query = transaction.select(models, models.c.id, models.c.iteration_id, models.c.summary)
        return transaction.all(query.order_by(models.c.id))


def _models(stored: Sequence[Record]) -> Iterator[Row]:
    for model in stored:
        summary = model.summary | {key: _inert(model.summary[key]) for key in ("equation", "display", "form")}
        described = {key: summary[key] for key in _HEADERS["models"].split()[2:]}
        yield {"id": model.id, "iteration": model.iteration_id, **described, **summary["criteria"]}


def _parameters(stored: Sequence[Record]) -> Iterator[Row]:
    for model in stored:
        whose = {"model": model.id, "iteration": model.iteration_id, "role": model.summary["role"]}
        for parameter in model.summary["parameters"]:
            yield whose | parameter | {"varies": parameter["name"] in model.summary["varying"]}


def _requests(access: Access) -> Iterator[Row]:
    for request in to_json(all_requests(access)):
        ends = {
            f"{name} {end}": value
            for name, span in request["region"].items()
            for end, value in zip(("from", "to"), span, strict=True)
        }
        request |= {
            "runs": len(request["runs"]),
            "passed": request["verdict"] and request["verdict"]["passed"],
            "explanation": " ".join(request["explanation"]),
        }
        yield {key: request[key] for key in _HEADERS["requests"].split()} | ends


def _runs(access: Access) -> Iterator[Row]:
    """With what the leader expected of each, as frozen."""
    for request in all_requests(access):
        for place, run in enumerate(request.runs):
            expected = {key: request.predictions[0][key][place] for key in _EXPECTED if request.predictions}
            ours = {"request": request.id, "run": run.label, "done": run.done}
            yield ours | _apart(run.settings, _HEADERS["runs"].split()) | expected


def _verdicts(access: Access) -> Iterator[Row]:
    for request in all_requests(access):
        if request.verdict is None:
            continue
        ids = {prediction["key"]: prediction["model"] for prediction in request.predictions}
        for rank, outcome in enumerate(request.verdict["outcomes"]):
            yield {
                "request": request.id,
                "model": ids.get(outcome["key"]),
                "role": "rival" if rank else "leader",
                "form": _inert(outcome["key"]),
                "rows": request.verdict["rows"],
            } | {key: outcome[key] for key in ("chi_square", "p_value", "passed", "sharp")}


def _iterations(access: Access) -> list[Row]:
    with access.read() as transaction:
        return [_iteration(transaction, outcome) for outcome in iteration_outcomes(transaction)]


def _iteration(transaction: Transaction, outcome: Record) -> Row:
    iteration, leader = transaction.get(iterations, outcome.id), model_summaries(transaction, outcome.id)[0]
    summary = iteration.summary
    return {
        "id": iteration.id,
        "finished": in_utc(iteration.created_at).isoformat(),
        "measurements": iteration.n_measurements,
        "state": outcome.assessment_id and transaction.get(assessments, outcome.assessment_id).state,
        "leader": leader.id,
        "equation": _inert(leader.summary["equation"]),
        "rivals": summary["n_rivals"],
        "outliers": len(summary["outliers"]),
        "seed": iteration.seed,
        **{key: summary[key] for key in ("fits", "seconds", "interrupted")},
        "revision": iteration.revision,
        "version": iteration.version,
    }


def _systems(access: Access) -> Iterator[Row]:
    """A row a system, under the current leader."""
    for system in report_systems(access, None).systems:
        estimates = {
            parameter.name + f" {key}" * (key != "value"): getattr(parameter, key)
            for parameter in system.parameters
            for key in _ESTIMATE
        }
        ours = {"system": system.system, "measurements": system.measurements}
        row = ours | _apart(system.properties, ours)
        yield row | _apart(estimates, row)


def _apart(cells: Mapping[str, Any], taken: Sequence[str] | Mapping[str, Any]) -> Row:
    """A name that is taken gets a trailing underscore."""
    return {name + "_" * (name in taken): value for name, value in cells.items()}


def _inert(equation: str) -> str:
    """In brackets, a leading minus needs no guard against formulas, so SymPy still reads the cell."""
    return f"({equation})" if equation.startswith("-") else equation
