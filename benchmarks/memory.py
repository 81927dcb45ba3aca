"""MultixClassifier's peak memory on one set, with its scores. Each set needs its own process.

python -m benchmarks.memory imdb_genres
"""

import resource
import sys

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.data import standard_split
from benchmarks.protocol import OURS, score_network
from benchmarks.record import as_typed, record

if __name__ == "__main__":
    name = sys.argv[1]
    with threadpool_limits(1):
        scores = score_network(OURS["Multix"](random_state=0), standard_split(name))
    unit = 1 if sys.platform == "darwin" else 1024
    scores["peak MB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    table = pd.DataFrame({name: scores}).T[["micro-F1", "CPU s", "peak MB"]]
    record("memory", table.map("{:.1f}".format), as_typed())
