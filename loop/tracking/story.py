"""An iteration in words: the run's description, and the short lines of its columns."""

from __future__ import annotations

from loop.design.wording import counted
from loop.systems.model import SystemsModel
from loop.tracking.markdown import code, text
from loop.tracking.record import Answer, IterationRecord, RequestRecord


def description(record: IterationRecord) -> str:
    """What came back, what stands and what is next, a line each: MLflow folds away the rest."""
    discovery, leader, target = record.discovery, record.discovery.leader, record.spec.target.name
    changes = {"new": record.n_new, "retracted": record.n_retracted}
    new = ", ".join(f"{count:,} {change}" for change, count in changes.items() if count)
    new = f" ({new})" * bool(new)
    lines = [
        record.answers and f"**Came back:** {'; '.join(map(verdict_line, record.answers))}.",
        f"**Leader** on {counted(len(record.data), 'measurement')}{new}: "
        + code(f"{target} = {leader.display}")
        + (f" ({text(leader.hypothesis)})" if leader.hypothesis else "")
        + f", with weight {discovery.weights[0]:.2g} against {counted(discovery.n_rivals, 'rival')}.",
        record.state and f"**State:** {code(record.state)}.",
        record.request and f"**To measure next:** {text(request_line(record.request))}.",
    ]
    paragraphs = [
        "  \n".join(line for line in lines if isinstance(line, str)),
        *(f"**Verdict on R{a.request_id}:** {text(' '.join(a.verdict.lines))}" for a in record.answers),
        f"**Noise:** {text(leader.noise.describe())}."
        + f" {counted(len(discovery.outliers), 'outlier')} got no weight." * bool(discovery.outliers)
        + " The search was interrupted." * discovery.interrupted,
    ]
    if isinstance(leader, SystemsModel):
        paragraphs.append(_systems(target, leader))
    if record.explanation:
        paragraphs.append(f"**Why:** {text(' '.join(record.explanation))}")
    return "\n\n".join(paragraphs)


def request_line(request: RequestRecord) -> str:
    region = ", ".join(
        f"{name} {low:.5g}" + f" to {high:.5g}" * bool(high > low)
        for name, (low, high) in request.region.items()
    )
    if len(request.systems) == 1:
        region += f", in system {request.systems[0]}"
    elif request.systems:
        region += f", in {len(request.systems)} systems"
    return f"R{request.id} {request.purpose}, {counted(len(request.points), 'run')}: {region}"


def verdict_line(answer: Answer) -> str:
    leader, *rivals = answer.verdict.outcomes
    line = f"R{answer.request_id} leader {'held' if leader.passed else 'failed'}"
    return (
        f"{line}, {sum(not rival.passed for rival in rivals)} of {len(rivals)} rivals failed"
        if rivals
        else line
    )


def _systems(target: str, leader: SystemsModel) -> str:
    shared, varying = (", ".join(map(code, names)) or "none" for names in (leader.sharing, leader.varying))
    sentences = [
        f"**Systems:** {len(leader.labels):,}. Shared: {shared}. Varying: {varying}.",
        f"Hidden properties: {leader.hidden_properties}.",
        *(f"Law: {code(f'{name} = {law.display}')}." for name, law in leader.laws.items()),
    ]
    if composed := leader.composed_text(exact=False):
        sentences.append(f"Composed: {code(f'{target} = {composed}')}.")
    return " ".join([*sentences, *map(text, leader.notes)])
