"""Adds up the time of the hundred slowest spans by cause."""

import sys
from collections import Counter

import weft

times: Counter[str] = Counter()
for span in weft.open(*sys.argv[1:]).explain(top=100)["spans"]:
    for part in span["parts"]:
        times[part["cause"]] += part["ns"]
for cause, ns in times.most_common():
    print(f"{ns:>14,} ns  {cause}")
