"""A spec that comes from a caller, who may not say what the server connects to or how hard it works."""

from __future__ import annotations

import os
from typing import Any

from loop.campaign.access import Access, spec_of
from loop.campaign.results import Setup
from loop.campaign.setup import set_up
from loop.errors import SpecError
from loop.service.documents import json_object
from loop.service.errors import ServiceError
from loop.spec import Spec, load_spec, parse_spec

ADDRESSES = (("tracking", "uri"), ("search", "scheduler"))
CEILINGS = {"seconds": 600, "workers": os.cpu_count() or 1}  # under [search]
_ON_THE_SERVER = "with `eqloop init` on the server"


def read_spec(body: bytes) -> Spec:
    """From JSON or TOML, which cannot start with a brace."""
    try:
        content = json_object(body)
    except ValueError as error:
        raise SpecError(f"The spec is not valid JSON: {error}.") from None
    return parse_spec("The spec", body) if content is None else load_spec(content)


def without_addresses(spec: Spec) -> dict[str, Any]:
    """They may hold a password."""
    content = spec.to_json()
    for section, key in ADDRESSES:
        content[section].pop(key, None)
    return content


def apply_spec(access: Access, spec: Spec) -> Setup:
    """Sets it up with the addresses that are stored. `access` must hold its write, as under `once`."""
    with access.write(create=True) as transaction:
        stored = spec_of(transaction).to_json() if transaction.campaign.spec_id else {}
    content = spec.to_json()
    for section, key in ADDRESSES:
        kept = stored.get(section, {}).get(key)
        if content[section].get(key, kept) != kept:
            raise ServiceError(
                f"{section}.{key} cannot be set over HTTP. Leave it out, or set it {_ON_THE_SERVER}.", 403
            )
        content[section][key] = kept
    for key, ceiling in CEILINGS.items():
        if content["search"].get(key, 0) > max(ceiling, stored.get("search", {}).get(key, 0)):
            raise ServiceError(
                f"search.{key} is at most {ceiling} over HTTP. Lower it, or set it {_ON_THE_SERVER}.", 403
            )
    return set_up(access, load_spec(content))
