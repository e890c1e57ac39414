"""Driving a campaign against a simulated lab."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd

from loop.campaign.campaign import Campaign, Progress
from loop.campaign.results import Proposal, Request

Lab = Callable[[pd.DataFrame], pd.DataFrame]  # takes settings, and gives them back with their readings


@dataclass(frozen=True)
class Turn:
    proposal: Proposal
    answered: Request | None  # its request with the verdict, once the lab has measured; None at the end


def drive(campaign: Campaign, lab: Lab, progress: Progress | None = None) -> Iterator[Turn]:
    """Proposes, measures and ingests until no request is due. Give the spec a budget to make sure of that."""
    while True:
        proposal = campaign.propose(progress=progress)
        if proposal.iteration and proposal.iteration.interrupted:
            raise KeyboardInterrupt  # The search took the Ctrl-C, but it was meant for the whole loop.
        if proposal.request is None:
            yield Turn(proposal, None)
            return
        labels = [run.label for run in proposal.request.remaining]
        campaign.ingest(lab(proposal.request.points).assign(run=labels))
        yield Turn(proposal, campaign.request(proposal.request.id))
