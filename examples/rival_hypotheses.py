"""Which of two inhibition mechanisms is it? A campaign between hypotheses, against a simulated bench."""

import tempfile

import numpy as np

from loop import Campaign

SPEC = {
    "name": "inhibitor",
    "target": {"name": "rate"},
    "variables": {"S": {"range": [0.1, 30], "scale": "log"}, "I": {"values": [0, 0.5, 1, 2, 5]}},
    "hypotheses": [
        {"name": "competitive", "equation": "V * S / (K * (1 + I / Ki) + S)"},
        {"name": "noncompetitive", "equation": "V * S / ((K + S) * (1 + I / Ki))"},
    ],
    "search": {"enabled": False},
    "proposal": {"batch": 8, "budget": 120},
    "tracking": {"enabled": False},
}
rng = np.random.default_rng(0)


def bench(runs):
    exact = 40 * runs["S"] / (3 * (1 + runs["I"] / 0.8) + runs["S"])
    return runs.assign(rate=rng.normal(exact, 0.02 * exact))


with tempfile.TemporaryDirectory() as folder:
    campaign = Campaign.create(SPEC, db=f"{folder}/eqloop.db")
    while (proposal := campaign.propose()).request:
        print(f"{proposal.state}: {len(proposal.request.points)} runs")
        campaign.ingest(bench(proposal.request.points))
    leader = campaign.status().leader
    print(f"{proposal.state}: {leader.hypothesis}, {leader.display}")
