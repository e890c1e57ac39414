"""An iteration in words: the run's description, and the short lines of its columns."""

from __future__ import annotations

from loop.design.wording import counted
from loop.systems.model import SystemsModel
from loop.tracking.markdown import code, text
from loop.tracking.record import Answer, IterationRecord, RequestRecord


def description(record: IterationRecord) -> str:
    """What came back, which equations died, what stands, and what is asked next."""
    discovery, leader = record.discovery, record.discovery.leader
    paragraphs = [_came_back(answer) for answer in record.answers]
    new = f" ({record.n_new:,} new)" * bool(record.n_new)
    paragraphs.append(
        f"**Leader** on {counted(len(record.data), 'measurement')}{new}: "
        f"{code(f'{record.spec.target.name} = {leader.display}')}"
        + (f" ({text(leader.hypothesis)})" if leader.hypothesis else "")
        + f", with weight {discovery.weights[0]:.2g} against {counted(discovery.n_rivals, 'rival')}."
        + f" Noise: {text(leader.noise.describe())}."
        + (f" {counted(len(discovery.outliers), 'outlier')} got no weight." if discovery.outliers else "")
        + " The search was interrupted." * discovery.interrupted
    )
    if isinstance(leader, SystemsModel):
        paragraphs.append(_systems(record.spec.target.name, leader))
    if record.state:
        paragraphs.append(f"**State:** {code(record.state)}. {text(' '.join(record.explanation))}")
    if record.request:
        paragraphs.append(f"**To measure next:** {text(request_line(record.request))}.")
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


def _came_back(answer: Answer) -> str:
    return f"**Came back** for R{answer.request_id}: {text(' '.join(answer.verdict.lines))}"
