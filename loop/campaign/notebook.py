"""Results as a notebook shows them."""

from __future__ import annotations

from loop.campaign.access import Access, spec_of
from loop.campaign.results import ModelSummary, to_json
from loop.campaign.showing import Shown
from loop.equations.typesetting import latex
from loop.export.pages import fragment
from loop.spec import Spec


def html_of(result: Shown, access: Access | None) -> str:
    return fragment(type(result).__name__, to_json(result), _spec(access))


def latex_of(result: Shown, access: Access | None) -> str | None:
    if not isinstance(result, ModelSummary):
        return None
    spec = _spec(access)
    return rf"$\displaystyle {latex(result.display, spec.target.name if spec else None)}$"


def _spec(access: Access | None) -> Spec | None:
    if access is None:
        return None
    with access.read() as transaction:
        return spec_of(transaction)
