"""What an iteration found out about similar systems, straight from the store."""

from __future__ import annotations

from loop.campaign.access import Access, spec_of
from loop.campaign.models import choose_iteration, describe_model, describe_parameters
from loop.campaign.results import LawSummary, SystemsReport, SystemSummary
from loop.errors import CampaignError
from store.iterations import model_summaries

NO_SYSTEMS = (
    'Name the column that tells them apart under [systems], as column = "...", and run `eqloop init`.'
)


def report_systems(access: Access, number: int | None) -> SystemsReport:
    with access.read() as transaction:
        if spec_of(transaction).systems is None:
            raise CampaignError(f"Campaign '{access.name}' has no similar systems. {NO_SYSTEMS}")
        iteration = choose_iteration(transaction, number)
        models = [describe_model(model) for model in model_summaries(transaction, iteration.id)]
    found, leader = iteration.summary.get("systems"), models[0]
    if found is None:
        raise CampaignError(f"Iteration {iteration.id} is from before [systems]. Run `eqloop iterate`.")
    return SystemsReport(
        iteration=iteration.id,
        leader=leader,
        shared=tuple(p.name for p in leader.parameters if p.name not in leader.varying),
        varying=tuple(leader.varying),
        hidden_properties=leader.hidden_properties or 0,
        systems=tuple(
            SystemSummary(**system | {"parameters": describe_parameters(system["parameters"])})
            for system in found["systems"]
        ),
        laws=tuple(LawSummary(**law) for law in found["laws"]),
        composed=found["equation"] is not None,
        equation=found["equation"] or leader.equation,
        display=found["display"] or leader.display,
        notes=tuple(found["notes"]),
        front=tuple(models[index] for index in dict.fromkeys([0, *iteration.summary["front_indices"]])),
    )
