"""A robot that drives a campaign over HTTP, unattended, until no request is due.

    export EQLOOP_TOKEN=$(openssl rand -hex 32)
    eqloop serve --db robot.db &
    python examples/robot.py http://127.0.0.1:8000

Replace `measure` with your instrument. The robot keeps no state: started again, it does the runs that remain.
"""

import os
import random
import sys
import uuid

import requests
from requests.adapters import HTTPAdapter, Retry

SPEC = {
    "name": "enzyme",
    "target": {"name": "rate"},
    "variables": {"S": {"range": [0.1, 30], "scale": "log"}},
    "hypotheses": [
        {"name": "saturating", "equation": "V * S / (K + S)"},
        {"name": "relaxing", "equation": "V * (1 - exp(-S / K))"},
    ],
    "search": {"enabled": False},  # Remove this to search for other equations too,
    "tracking": {"enabled": False},  # and this to keep a history in MLflow.
    "proposal": {"batch": 8, "budget": 120},
}
CONNECT_SECONDS, REPLY_SECONDS = 5, 900  # A proposal may wait for a search.

url = sys.argv[1].rstrip("/")
noise = random.Random(0)
session = requests.Session()
session.headers["Authorization"] = f"Bearer {os.environ['EQLOOP_TOKEN']}"
# Every call is safe to repeat, so the robot waits out a service that is down for up to half an hour.
patience = Retry(
    60, allowed_methods=None, status_forcelist=(500, 502, 503, 504), backoff_factor=0.2, backoff_max=30
)
session.mount(url, HTTPAdapter(max_retries=patience))


def measure(settings):
    return 40 * settings["S"] / (3 + settings["S"]) * noise.gauss(1, 0.02)


def post(route, body=None):
    reply = session.post(
        url + route,
        params={"campaign": SPEC["name"]},
        json=body,
        headers={"Idempotency-Key": str(uuid.uuid4())},  # new for each call, the same for its retries
        timeout=(CONNECT_SECONDS, REPLY_SECONDS),
    )
    if not reply.ok:
        sys.exit(f"{route}: {reply.text}")
    return reply.json()


post("/init", SPEC)
while not (proposal := post("/propose"))["done"]:
    runs = [run for run in proposal["request"]["runs"] if not run["done"]]
    print(f"{proposal['state']}: {len(runs)} runs", flush=True)
    for run in runs:
        # Sent at once, so that a crash loses no reading. The label keeps equal readings apart.
        post("/ingest", [{"run": run["label"], **run["settings"], "rate": measure(run["settings"])}])
leader = proposal["iteration"]["leader"]
print(f"{proposal['state']}: {leader['hypothesis']}, {leader['display']}")
