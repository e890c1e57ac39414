"""Eight cooling vessels share one law. Find it, then forecast a ninth from its first three readings."""

import numpy as np
import pandas as pd

from loop import SymbolicRegressor

rng = np.random.default_rng(0)


def readings(minutes, excess, rate):
    return rng.normal(21 + excess * np.exp(-rate * minutes), 0.2)


table = pd.DataFrame({"vessel": np.repeat(range(8), 15), "minutes": np.tile(np.linspace(0, 70, 15), 8)})
excess, rate = rng.uniform(40, 70, 8), rng.uniform(0.03, 0.08, 8)
table["celsius"] = readings(table.minutes, excess[table.vessel], rate[table.vessel])

model = SymbolicRegressor(time_limit=4).fit(table[["minutes"]], table.celsius, groups=table.vessel)
print(f"{model.model_.display}, with {model.model_.hidden_properties} hidden properties")

first = pd.DataFrame({"minutes": [0.0, 2.0, 4.0]})
band = model.forecast(pd.DataFrame({"minutes": [30.0]}), given=(first, readings(first.minutes, 55, 0.05)))
print(f"The ninth after 30 minutes: {band.low[0]:.1f} to {band.high[0]:.1f}, in 19 cases of 20.")
