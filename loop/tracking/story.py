"""An iteration in words: the run's description, and the short lines of its columns."""

from __future__ import annotations

from loop.design.wording import counted
from loop.tracking.markdown import code, text
from loop.tracking.record import Answer, IterationRecord, RequestRecord


def description(record: IterationRecord) -> str:
    """What came back, which equations died, what stands, and what is asked next."""
    discovery, leader = record.discovery, record.discovery.leader
    paragraphs = [_came_back(answer) for answer in record.answers]
    paragraphs.append(
        f"**Leader** on {counted(len(record.data), 'measurement')}: "
        f"{code(f'{record.spec.target.name} = {leader.display}')}"
        + (f" ({text(leader.hypothesis)})" if leader.hypothesis else "")
        + f", with weight {discovery.weights[0]:.2f} against {counted(discovery.n_rivals, 'rival')}."
        + f" Noise: {text(leader.noise.describe())}."
        + (f" {counted(len(discovery.outliers), 'outlier')} got no weight." if discovery.outliers else "")
        + " The search was interrupted." * discovery.interrupted
    )
    if record.state:
        paragraphs.append(f"**State:** {code(record.state)}. {text(' '.join(record.explanation))}")
    if record.request:
        paragraphs.append(f"**Asked:** {text(request_line(record.request))}.")
    return "\n\n".join(paragraphs)


def request_line(request: RequestRecord) -> str:
    region = ", ".join(
        f"{name} {low:.5g}" + f" to {high:.5g}" * bool(high > low)
        for name, (low, high) in request.region.items()
    )
    return f"R{request.id} {request.purpose}, {counted(len(request.points), 'run')}: {region}"


def verdict_line(answer: Answer) -> str:
    leader, *rivals = answer.verdict.outcomes
    line = f"R{answer.request_id} leader {'held' if leader.passed else 'failed'}"
    return (
        f"{line}, {sum(not rival.passed for rival in rivals)} of {len(rivals)} rivals failed"
        if rivals
        else line
    )


def _came_back(answer: Answer) -> str:
    return f"**Came back** for R{answer.request_id}: {text(' '.join(answer.verdict.lines))}"
