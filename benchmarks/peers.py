"""eqloop and Operon side by side: how many known laws does each recover in the same time on two cores?

uv run --group benchmark python benchmarks/peers.py

Wherever eqloop misses, the true law is handed to it and scored with the rest. If the law then leads,
the search had failed. If not, these rows cannot show the law.
"""

import argparse
import time
import warnings
from itertools import product

import referee

from loop import SymbolicRegressor
from loop.discovery.discover import discover
from loop.discovery.settings import Hypothesis, Settings
from loop.fitting.measurements import Measurements

recovery, truth = referee.module("recovery"), referee.module("truth")


def why_missed(problem, rows, law, found):
    data = Measurements(tuple(problem.ranges), rows[list(problem.ranges)].to_numpy(), rows.target.to_numpy())
    given = Settings(enabled=False, hypotheses=(Hypothesis("law", f"scale_ * ({problem.law})"),))
    again = discover(data, Settings(seconds=0.5), earlier=[*discover(data, given).models, *found.models])
    if truth.recovered(again.leader.equation, law, problem.ranges):
        return "search failure"
    return "the rows cannot show it"


def solve(solver, problem, seconds, seed):
    """Whether the chosen equation is the law, the seconds taken, and for eqloop why it is not."""
    rows, law = recovery.sample(problem, seed)
    began = time.perf_counter()
    if solver == "operon":
        equation = recovery.operon(problem, rows, seconds, seed)[0]
        return truth.recovered(equation, law, problem.ranges), time.perf_counter() - began, None
    model = SymbolicRegressor(time_limit=seconds, n_jobs=2, random_state=seed)
    several = problem.systems > 1
    model.fit(rows[list(problem.ranges)], rows.target, groups=rows.system if several else None)
    took = time.perf_counter() - began
    if truth.recovered(str(model.sympy(0 if several else None)), law, problem.ranges):
        return True, took, None
    return (
        False,
        took,
        f"{'missed' if several else why_missed(problem, rows, law, model.discovery_)}: {model.model_}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sets", nargs="+", default=["laws", "more_laws", "feynman"])
    parser.add_argument("--solvers", nargs="+", default=["eqloop", "operon"], choices=["eqloop", "operon"])
    parser.add_argument("--seconds", type=int, nargs="+", default=[10, 1])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    solve("eqloop", referee.problems(args.sets[0])[0], 2, 0)  # Compiling is not part of the comparison.
    print("| set | cap | solver | recovered, by seed | mean time | longest |\n|---|---|---|---|---|---|")
    misses = []
    for name, seconds, solver in product(args.sets, args.seconds, args.solvers):
        problems, counts, times = referee.problems(name), [], []
        for seed in args.seeds:
            results = [solve(solver, problem, seconds, seed) for problem in problems]
            counts.append(str(sum(right for right, _, _ in results)))
            times += [took for _, took, _ in results]
            for problem, (_, _, why) in zip(problems, results, strict=True):
                misses += [f"{name}, {seconds} s, seed {seed}, {problem.name}: {why}"] if why else []
        print(
            f"| {name} | {seconds} s | {solver} | {', '.join(counts)} of {len(problems)} | "
            f"{sum(times) / len(times):.1f} s | {max(times):.1f} s |",
            flush=True,
        )
    print("", *misses, sep="\n")


if __name__ == "__main__":
    main()
