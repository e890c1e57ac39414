"""Whole campaigns through `Campaign`, on the questions that the outside checks leave open.

python benchmarks/campaigns.py published   # 3 sin x + exp(x/5): measurements and reach until right
python benchmarks/campaigns.py pool        # 800 tokamak rows picked from a table
python benchmarks/campaigns.py rates       # five rival rate laws, with no search
python benchmarks/campaigns.py shifts      # laws that drift, jump, stay steady, or are a sawtooth
python benchmarks/campaigns.py latency     # seconds from the end of a search to the request
"""

import argparse
import tempfile
import time
import warnings
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pandas as pd
import referee

from loop import Campaign
from loop.campaign.simulation import drive

N = "(x1*x2^2 - x3/1.7e-5)"
RATE_LAWS = (  # Buzzi-Ferraris and Forzatti 1983; the last is true
    f"{N}/(K1 + K2*x1 + K3*x2 + K4*x3)^2",
    f"{N}/(K1 + K2*x1 + K3*x2 + K4*x1*x2)",
    f"{N}/(x2^2*(K1 + K2*x3 + K3*x2) + K4*x2*x3)",
    f"{N}/(x2*(K1 + K2*x1 + K3*x3/x2 + K4*x3)^2)",
    f"{N}/(K1 + K2*x2 + K3*x1*x2 + K4*x3)^2",
)
TRUE_RATE = f"{N}/(1704 + 4.25*x2 + 0.241*x1*x2 + 444.6*x3)^2"
RATE_RANGES = {"x1": [15, 25], "x2": [200, 250], "x3": [5, 10]}
SHIFTS = ("drift", "jump", "steady", "sawtooth")


@contextmanager
def started(args, seed, rows, ranges, proposal, **more):
    """A campaign in a scratch store, holding `rows`."""
    spec = {
        "name": "check",
        "target": {"name": "target"},
        "variables": {name: {"range": span[:2]} for name, span in ranges.items()},
        "search": {"seed": seed} | ({"seconds": args.seconds} if args.seconds else {}),
        "proposal": {"strategy": args.strategy} | proposal,
        "tracking": {"enabled": False},
    }
    with tempfile.TemporaryDirectory() as folder:
        campaign = Campaign.create(spec | more, db=f"{folder}/eqloop.db")
        campaign.ingest(rows)
        yield campaign


def simulated(problem, seed):
    return referee.module("campaign").Lab(problem, seed)


def published(args):
    (problem,) = (p for p in referee.problems("campaigns") if p.name == "sine_plus_growth")
    proposal, results = {"batch": args.batch or problem.batch, "budget": args.budget or 240}, []
    for seed in args.seeds or range(10):
        lab, spent, furthest, since = simulated(problem, seed), 0, problem.start["x"][1], None
        with started(args, seed, lab.first_rows(), problem.ranges, proposal) as campaign:
            for turn in drive(campaign, lab.measure):
                leader = turn.proposal.iteration.leader
                right = referee.module("truth").recovered(leader.equation, lab.law, problem.ranges)
                since = (since or (spent, furthest)) if right else None
                if request := turn.proposal.request:
                    spent, furthest = spent + len(request.runs), max(furthest, request.points["x"].max())
        results.append(since or (np.inf, np.inf))
        outcome = "right after {} within x = {:.1f}".format(*since) if since else f"wrong: {leader.display}"
        print(f"seed {seed}: {turn.proposal.state}, spent {spent}, {outcome}", flush=True)
    after, within = np.median(results, axis=0)
    print(f"medians of {len(results)} seeds: right for good after {after:g}, within x = {within:.1f}")


def pool(args):
    table = pd.read_csv(referee.SHARED / "data/tokamak/std5.csv").rename(columns={"tau": "target"})
    first = table[~table["tokamak"].str.startswith("JET") & (table["I"] <= 0.5)]
    names = table.columns.drop(["tokamak", "target"])
    ranges = {name: [table[name].min(), table[name].max()] for name in names}
    proposal, results = {"batch": args.batch or 100, "budget": args.budget or 800}, []
    target = {"name": "target"} | ({"group": "tokamak"} if args.group else {})
    for seed in args.seeds or range(3):
        with started(args, seed, first, ranges, proposal, target=target) as campaign:
            while request := campaign.propose(pool=table).request:
                campaign.ingest(request.points.assign(run=[run.label for run in request.remaining]))
            status, taken = campaign.status(), campaign.measurements()
            ratio = campaign.predict(table)["value"] / table["target"]
        undefined = int((~(ratio > 0)).sum())
        results.append(np.inf if undefined else np.sqrt(np.mean(np.log(ratio) ** 2)))
        # A power law on the same rows tells the worth of the picks from that of the search.
        known, every = (np.c_[np.ones(len(rows)), np.log(rows[names])] for rows in (taken, table))
        missed = every @ np.linalg.lstsq(known, np.log(taken["target"]))[0] - np.log(table["target"])
        print(
            f"seed {seed}: {status.state}, {len(first)} + {status.measurements - len(first)} rows, "
            f"rms {results[-1]:.4f} ({undefined} rows not positive), "
            f"power law on those rows {np.sqrt(np.mean(missed**2)):.4f}\n  {status.leader.display}",
            flush=True,
        )
    print(
        f"rms of ln tau on all {len(table)} rows: median {np.median(results):.4f}, worst {max(results):.4f}"
    )


def rates(args):
    truth, endings = referee.module("truth"), []
    law = truth.parse(TRUE_RATE, list(RATE_RANGES))
    hypotheses = [{"name": f"law {i}", "equation": text} for i, text in enumerate(RATE_LAWS, 1)]
    proposal = {"batch": args.batch or 5, "budget": args.budget or 60}
    for seed in args.seeds or range(20):
        rng = np.random.default_rng(seed)

        def lab(points, rng=rng):
            return points.assign(target=rng.normal(truth.evaluate(law, points), 4e-7**0.5))

        first = lab(truth.draw(RATE_RANGES, 8, rng))
        alone = {"hypotheses": hypotheses, "search": {"enabled": False, "seed": seed}}
        with started(args, seed, first, RATE_RANGES, proposal, **alone) as campaign:
            *_, last = drive(campaign, lab)
        state, iteration = last.proposal.state, last.proposal.iteration
        endings.append((iteration.leader.hypothesis == hypotheses[-1]["name"], state))
        print(
            f"seed {seed}: {state}, {iteration.measurements} rows, {iteration.leader.hypothesis}", flush=True
        )
    print(
        f"the true law leads in {sum(right for right, _ in endings)} of {len(endings)}; "
        f"wrongly converged {endings.count((False, 'converged'))}"
    )


class ShiftingLab:
    """Adds `sigmas` times the noise to readings after `onset` requested ones: at once, or per 30 rows."""

    def __init__(self, lab, kind, sigmas, onset):
        self.lab, self.kind, self.sigmas, self.since_onset = lab, kind, sigmas, -onset

    def __call__(self, points):
        rows, age = self.lab.measure(points), self.since_onset + 1 + np.arange(len(points))
        self.since_onset += len(points)
        share = {"jump": age > 0, "drift": np.maximum(age, 0) / 30}.get(self.kind, 0)
        return rows.assign(target=rows["target"] + share * self.sigmas * rows["true_sigma"])


def shifts(args):
    """The seeds take the laws of campaigns.toml in turn."""
    problems = referee.problems("campaigns")
    sawtooth = referee.module("truth").Problem(
        "sawtooth", "1 + x/3 - floor(x/3)", {"x": [0, 10]}, {"constant": 0.05}, 20, start={"x": [0, 2]}
    )
    for kind in args.kinds:
        flagged, unshifted, endings = 0, 0, Counter()
        for seed in args.seeds or range(20):
            problem = sawtooth if kind == "sawtooth" else problems[seed % len(problems)]
            batch, steady = args.batch or problem.batch, simulated(problem, seed)
            lab = ShiftingLab(steady, kind, args.sigmas, onset=2 * batch)
            proposal = {"batch": batch, "budget": args.budget or 12 * batch}
            with started(args, seed, steady.first_rows(), problem.ranges, proposal) as campaign:
                states = [str(turn.proposal.state) for turn in drive(campaign, lab)]
            flagged += "shift_suspected" in states
            unshifted += kind in ("drift", "jump") and lab.since_onset <= 0
            endings[states[-1]] += 1
            print(f"{kind} {seed} {problem.name}: {' '.join(state[:5] for state in states)}", flush=True)
        early = f" ({unshifted} ended before the onset)" if unshifted else ""
        print(f"{kind}: flagged in {flagged} of {endings.total()}{early}; ended {dict(endings)}")


def latency(args):
    """A proposal is planned within its iteration, so the time is all of `propose` less the search."""
    laws = {
        1: "3*sin(x0) + exp(x0/5)",
        10: "x0*x1/(2 + x2) + exp(x3/5) + 0.1*x4*x5 + 0.2*(x6 + x7 - x8 - x9)",
    }
    for count, law in laws.items():
        ranges, start = ({f"x{i}": [0.5, high] for i in range(count)} for high in (10, 3))
        problem = referee.module("truth").Problem(
            "latency", law, ranges, {"relative": 0.05}, 100, start=start
        )
        proposal, waits = {"batch": args.batch or 10, "budget": args.budget or 60}, []
        for seed in args.seeds or range(1):
            lab = simulated(problem, seed)
            with started(args, seed, lab.first_rows(), ranges, proposal) as campaign:
                while True:
                    began = time.perf_counter()
                    proposed = campaign.propose()
                    waits.append(time.perf_counter() - began - proposed.iteration.seconds)
                    if proposed.request is None:
                        break
                    campaign.ingest(lab.measure(proposed.request.points))
        print(
            f"{count} variables, {len(waits)} proposals: first {waits[0]:.2f} s, "
            f"median {np.median(waits):.2f} s, worst {max(waits):.2f} s",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    checks, parsers = parser.add_subparsers(required=True), {}
    for check in (published, pool, rates, shifts, latency):
        own = parsers[check] = checks.add_parser(check.__name__, description=check.__doc__)
        own.set_defaults(check=check)
        own.add_argument("--seeds", type=int, nargs="+")
        own.add_argument("--seconds", type=float, help="the cap on each search; by default the product's")
        own.add_argument("--batch", type=int)
        own.add_argument("--budget", type=int, help="measurements to request at most")
        own.add_argument("--strategy", choices=("nearest", "strongest"), default="nearest")
    parsers[pool].add_argument("--group", action="store_true", help="rows of one machine err together")
    parsers[shifts].add_argument("--kinds", nargs="+", choices=SHIFTS, default=SHIFTS)
    parsers[shifts].add_argument("--sigmas", type=float, default=5, help="the shift, in units of the noise")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    args.check(args)


if __name__ == "__main__":
    main()
