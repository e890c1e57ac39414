"""An iteration's record, turned into what its MLflow run holds."""

from __future__ import annotations

import csv
import hashlib
import io
import json
import math

import numpy as np

from loop.systems.model import SystemsModel
from loop.tracking import story
from loop.tracking.figures import png
from loop.tracking.history import digest
from loop.tracking.plots import plots_of
from loop.tracking.pyfunc import script_of
from loop.tracking.record import IterationRecord
from loop.tracking.run import DESCRIPTION_TAG, FORMS_TAG, Run

MAX_FORMS = 12  # whose weights a tag holds
MAX_FORM = 200  # characters
# These are addresses, which may hold a password.
PRIVATE: dict[str, bool | set[str]] = {"tracking": True, "search": {"scheduler"}}


def run_of(record: IterationRecord) -> Run:
    finished = round(record.finished.timestamp() * 1000)
    return Run(
        uuid=record.uuid,
        name=f"iteration {record.number}",
        started=finished - round(record.discovery.seconds * 1000),
        finished=finished,
        params=_params(record),
        metrics=[(name, value, finished, record.number) for name, value in _metrics(record).items()],
        tags=_tags(record),
        dataset=_dataset(record),
        files=_files(record),
        model=script_of(record),
    )


def _params(record: IterationRecord) -> dict[str, str]:
    spec = record.spec.model_dump(mode="json", exclude=PRIVATE, exclude_none=True)
    params = {"seed": record.seed, "revision": record.revision, "version": record.version}
    params |= {
        f"{part}.{key}": value
        for part in ("target", "search", "proposal")
        for key, value in spec[part].items()
    }
    params["variables"] = ", ".join(record.spec.names)
    if record.spec.systems:
        params["systems.column"] = record.spec.systems.column
        params["systems.properties"] = ", ".join(record.spec.properties)
    params["hypotheses"] = ", ".join(hypothesis.name for hypothesis in record.spec.hypotheses)
    return {key: str(value) for key, value in params.items() if value not in ("", [], {})}


def _metrics(record: IterationRecord) -> dict[str, float]:
    discovery, leader = record.discovery, record.discovery.leader
    metrics: dict[str, float | None] = {
        "iteration": record.number,
        "measurements": len(record.data),
        "rivals": discovery.n_rivals,
        "outliers": len(discovery.outliers),
        "leader_weight": discovery.weights[0],
        "leader_size": leader.size,
        "rss": leader.rss,
        **leader.criteria,
        "fits": discovery.fits,
        "search_seconds": discovery.seconds,
    }
    if isinstance(leader, SystemsModel):
        metrics |= {"systems": len(leader.labels), "hidden_properties": leader.hidden_properties}
    if record.request:
        metrics["reach"] = record.request.distance
    if record.answers:
        tests = [answer.verdict.outcomes[0].chi_square for answer in record.answers]
        chi_square = sum(math.inf if test is None else test for test in tests)
        metrics["prediction_error"] = math.sqrt(
            chi_square / sum(len(answer.rows) for answer in record.answers)
        )
    return {key: float(value) for key, value in metrics.items() if value is not None and math.isfinite(value)}


def _tags(record: IterationRecord) -> dict[str, str]:
    discovery = record.discovery
    forms = {
        _form_id(model.key): (round(weight, 4), model.form[:MAX_FORM])
        for model, weight in zip(discovery.models[:MAX_FORMS], discovery.weights, strict=False)
    }
    # Empty, not absent: a run that is sent again must lose what no longer holds.
    return {
        "leader": discovery.leader.display,
        "form": _form_id(discovery.leader.key),
        "state": str(record.state or ""),
        "verdict": "; ".join(map(story.verdict_line, record.answers)),
        "request": story.request_line(record.request) if record.request else "",
        FORMS_TAG: json.dumps(forms, ensure_ascii=False),
        DESCRIPTION_TAG: story.description(record),
    }


def _form_id(key: str) -> str:
    """A short code, since a metric's name cannot hold an equation. The letter keeps it text in a sheet."""
    return f"f{digest(key)[:5]}"


def _dataset(record: IterationRecord) -> dict[str, str]:
    data = record.data
    content = hashlib.sha256()
    for column in (data.x, data.y, data.sigma, data.groups):
        if column is not None:
            content.update(np.ascontiguousarray(column).data)
    columns = [{"type": "double", "name": name} for name in (*data.names, record.spec.target.name)]
    return {
        "name": record.spec.name,
        "digest": content.hexdigest()[:16],
        "source_type": "eqloop",
        "source": json.dumps({"campaign": record.spec.name, "revision": record.revision}),
        "schema": json.dumps({"mlflow_colspec": columns}),
        "profile": json.dumps({"num_rows": len(data)}),
    }


def _files(record: IterationRecord) -> dict[str, bytes]:
    try:
        files = {f"{name}.png": png(figure) for name, figure in plots_of(record).items()}
    except (ArithmeticError, ValueError) as error:  # Data that defeat a plot must not cost the run.
        files = {"no-plots.txt": f"The plots could not be drawn: {error}".encode()}
    files["models.csv"] = _csv(_model_rows(record))  # MLflow's own tables round small numbers away.
    files["spec.json"] = record.spec.model_dump_json(exclude=PRIVATE, exclude_none=True, indent=2).encode()
    return files


def _csv(rows: list[dict[str, object]]) -> bytes:
    sheet = io.StringIO()
    writer = csv.DictWriter(sheet, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return sheet.getvalue().encode()


def _model_rows(record: IterationRecord) -> list[dict[str, object]]:
    """No cell starts with an equation or a user's text, which a spreadsheet could take for a formula."""
    discovery, target = record.discovery, record.spec.target.name
    return [
        {
            "id": record.model_ids[rank],
            "role": discovery.role(rank),
            "display": f"{target} = {model.display}",
            "weight": discovery.weights[rank],
            "size": model.size,
            "score": model.score,
            "rss": model.rss,
            **model.criteria,
            "form": _form_id(model.key),
            "origin": f"hypothesis {model.hypothesis}" if model.hypothesis else "search",
            "equation": f"{target} = {model.equation}",
            "parameters": "; ".join(
                f"{p.name} = {p.value:.6g} "
                + (f"+/- {p.stderr:.2g}" if p.determined else "(not determined)")
                + " (typical: it varies)" * (isinstance(model, SystemsModel) and p.name in model.varying)
                for p in model.parameters
            ),
        }
        for rank, model in enumerate(discovery.models)
    ]
