"""Kepler, the FIRAS spectrum and tokamak confinement, with default settings."""

import numpy as np
import pandas as pd
import referee

from loop import SymbolicRegressor

DATA = referee.SHARED / "data"
ITER = {"I": 15, "B": 5.3, "n": 10, "P": 87, "R": 6.2, "eps": 0.32, "kappa": 1.7, "M": 2.5}


def main():
    table = pd.read_csv(DATA / "classics/kepler.csv")
    print("Kepler:", SymbolicRegressor().fit(table[["a"]], table.P).model_.display)
    table = pd.read_csv(DATA / "classics/planck_firas.csv")
    print("FIRAS:", SymbolicRegressor().fit(table[["nu"]], table.I, sigma=table.sigma).model_.display)
    table = pd.read_csv(DATA / "tokamak/std5.csv")
    is_jet = table.tokamak.isin(["JET", "JETILW"])
    others, jet, target = table[~is_jet], table[is_jet], pd.DataFrame([ITER])
    for groups in (None, others.tokamak):
        model = SymbolicRegressor().fit(others[list(ITER)], others.tau, error_groups=groups)
        rms = np.sqrt(np.mean(np.log(model.predict(jet[list(ITER)]) / jet.tau) ** 2))
        band, (low, high) = model.predict_interval(target), model.discovery_.spread(target.to_numpy(float))
        print(
            f"Tokamaks {'without' if groups is None else 'with'} groups: {model.model_.display}\n"
            f"  rms on JET {rms:.4f}; ITER {band.value[0]:.2f} s in [{band.low[0]:.2f}, {band.high[0]:.2f}]; "
            f"{len(model.rivals_)} rivals span {low[0]:.2f} to {high[0]:.2f}"
        )


if __name__ == "__main__":
    main()
