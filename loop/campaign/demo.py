"""The demo's campaign and its simulated lab, which alone knows the law."""

from __future__ import annotations

from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from loop.campaign.access import DEFAULT_DB, Access
from loop.campaign.campaign import Campaign
from loop.errors import CampaignError

FOLDER = "eqloop-demo"
LAW = "3*sin(x) + exp(x/5)"
SPEC = """\
name = "{name}"

[target]
name = "y"

[variables.x]
range = [0, 20]     # where experiments are possible

[search]
seconds = 3
seed = {seed}

[proposal]
batch = 20
budget = 400

[tracking]
enabled = {tracking}
"""


class DemoLab:
    """Measures LAW with noise of 10% of |y|."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def __call__(self, points: pd.DataFrame) -> pd.DataFrame:
        y = 3 * np.sin(points["x"]) + np.exp(points["x"] / 5)
        return points.assign(y=y + 0.1 * y.abs() * self._rng.standard_normal(len(y)))

    def first_rows(self) -> pd.DataFrame:
        return self(pd.DataFrame({"x": self._rng.uniform(0, 2, 100)}))


def start_demo(lab: DemoLab, db: str | None, seed: int, *, tracking: bool) -> tuple[Campaign, Path]:
    """A campaign holding the lab's first rows, and the new folder that has its files."""
    taken = Access.creating(db, FOLDER).campaign_names() if db else []
    names = (FOLDER if number == 1 else f"{FOLDER}-{number}" for number in count(1))
    folder = Path(next(name for name in names if name not in taken and not Path(name).exists()))
    spec, first_rows = folder / "campaign.toml", folder / "first_rows.csv"
    try:
        folder.mkdir()
        spec.write_text(SPEC.format(name=folder.name, seed=seed, tracking=str(tracking).lower()))
        lab.first_rows().to_csv(first_rows, index=False)
    except OSError as error:
        raise CampaignError(
            f"Cannot write {folder}: {error.strerror}. Run the demo in another folder."
        ) from None
    campaign = Campaign.create(spec, db or folder / DEFAULT_DB)
    campaign.ingest(first_rows)
    return campaign, folder
