"""What lets a result show itself in a notebook. The work is imported only when one asks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from loop.campaign.access import Access


class Shown:
    """`_access` is no field of a result: it is not in its JSON, its equality or its pickle."""

    def from_store(self, access: Access) -> Self:
        """Lets this result, and those within it, look up their units and their measurements."""
        for part in self if isinstance(self, tuple) else vars(self).values():
            if isinstance(part, Shown):
                part.from_store(access)
        vars(self)["_access"] = access
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_access"}

    def _repr_html_(self) -> str:
        from loop.campaign.notebook import html_of

        return html_of(self, vars(self).get("_access"))

    def _repr_latex_(self) -> str | None:
        from loop.campaign.notebook import latex_of

        return latex_of(self, vars(self).get("_access"))


class Plotted(Shown):
    def plot(self, kind: str | None = None) -> Figure:
        """The kinds are "data", "residuals" and "front"; with systems, "systems" and "parameters" too."""
        from loop.campaign.figures import figure_of

        return figure_of(self, vars(self).get("_access"), kind)
