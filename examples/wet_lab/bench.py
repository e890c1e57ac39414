"""Stands in for you at the bench: fills in the empty rates of a run sheet.

Run as `python bench.py runs.csv`. The enzyme is simulated, and too much substrate inhibits it.
"""

import csv
import random
import sys
from pathlib import Path

sheet = Path(sys.argv[1])
header, *runs = csv.reader(sheet.read_text(encoding="utf-8-sig").splitlines())
for run in runs:
    label, substrate = run[0], float(run[1])
    rate = 20 * substrate / (0.8 + substrate + substrate**2 / 6)
    run[2] = run[2] or f"{random.Random(label).gauss(rate, 0.02 * rate):.3f}"
with sheet.open("w", encoding="utf-8", newline="") as file:
    csv.writer(file).writerows([header, *runs])
