"""Moving a campaign to another store."""

from __future__ import annotations

import os
from dataclasses import dataclass

from loop.campaign.access import Access
from loop.errors import CampaignError
from store.copying import copy_into
from store.schema import iterations, requests


@dataclass(frozen=True)
class Transfer:
    campaign: str
    db: str  # without its password
    measurements: int
    iterations: int
    requests: int


def copy_campaign(access: Access, db: str | os.PathLike[str]) -> Transfer:
    """Copies all of it or nothing, creating the store if need be. The original stays as it is."""
    if not db:  # Which would mean the default store.
        raise CampaignError("Name the store to copy the campaign to: a path, or a Postgres URL.")
    destination = Access.creating(db, access.name).database
    with access.read() as transaction:
        copy_into(access.database, transaction, destination)
        counts = transaction.campaign.n_measurements, *map(transaction.last_id, (iterations, requests))
    return Transfer(access.name, str(destination.address), *counts)
