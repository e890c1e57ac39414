"""Creating a campaign, and applying edits of its spec."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from loop.campaign.access import Access, spec_of
from loop.campaign.results import Setup
from store.campaigns import add_spec, spec_content

if TYPE_CHECKING:
    from loop.spec import Spec


def set_up(access: Access, spec: Spec) -> Setup:
    content, superseded = spec.to_json(), []
    with access.write(create=True) as transaction:
        created = not transaction.campaign.spec_id
        # Compared as text, because the order of the variables matters.
        edited = not created and json.dumps(content) != json.dumps(spec_content(transaction))
        if edited:
            from loop.campaign.edits import apply_edit

            superseded = apply_edit(transaction, spec_of(transaction), spec)
        elif created:
            add_spec(transaction, content)
        n_measurements = transaction.campaign.n_measurements
    address, names = str(access.database.address), tuple(access.campaign_names())
    return Setup(spec.name, address, created, names, edited, n_measurements, tuple(superseded))
