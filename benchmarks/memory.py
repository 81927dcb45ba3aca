"""MultixClassifier's peak memory on one set, with its scores. Each set needs its own process.

python -m benchmarks.memory imdb_genres
"""

import resource
import sys

from threadpoolctl import threadpool_limits

from benchmarks.cache import cached
from benchmarks.data import standard_split
from benchmarks.protocol import OURS, score_network

if __name__ == "__main__":
    name = sys.argv[1]
    with threadpool_limits(1):
        scores = score_network(OURS["Multix"](random_state=0), standard_split(name))
    cached(f"scores/Multix/{name}-0", lambda: scores)
    unit = 1 if sys.platform == "darwin" else 1024
    print(name, f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9:.2f} GB", scores)
