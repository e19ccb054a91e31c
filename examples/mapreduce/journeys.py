#!/usr/bin/env python3
"""Lists the pages that each visitor of a web server asked for, in order of time.

    mr-coord --map './journeys.py map' --reduce './journeys.py reduce' \\
        --key-fields 2 --partition-fields 1 access.log

This is a secondary sort: the key is the visitor and the time, and the visitor alone picks the partition.
"""

import itertools
import sys
from datetime import datetime, timezone


def map_lines() -> None:
    for line in sys.stdin:
        fields = line.split()
        if len(fields) < 10:
            print("reporter:counter:log,malformed,1", file=sys.stderr)
            continue
        time = datetime.strptime(fields[3] + fields[4], "[%d/%b/%Y:%H:%M:%S%z]")
        print(fields[0], time.astimezone(timezone.utc).isoformat(), fields[6], sep="\t")


def reduce_lines() -> None:
    rows = (line.rstrip("\n").split("\t") for line in sys.stdin)
    for visitor, visits in itertools.groupby(rows, key=lambda row: row[0]):
        print(visitor, " ".join(page for _, _, page in visits), sep="\t")


{"map": map_lines, "reduce": reduce_lines}[sys.argv[1]]()
