"""campaign.toml: what a campaign asks, checked as a whole when it is loaded."""

from loop.spec.checks import check_edit
from loop.spec.loading import load_spec, parse_spec
from loop.spec.model import Spec

__all__ = ["Spec", "check_edit", "load_spec", "parse_spec"]
