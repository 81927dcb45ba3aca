"""Write the saved models that every later release must open.

Run ``python tests/saved_models/generate.py [FOLDER]`` when an estimator is added. Files that
exist are kept, because those of a release must never change; before the first release, delete
the folder to write them afresh.
"""

import sys
from pathlib import Path

import joblib
import numpy as np

import sklearn_multix
from sklearn_multix._migrations import FORMAT

# Enough rows to notice a change, and few enough to keep the files small.
N_ROWS = 6
MAX_BYTES = 100_000


def main(folder):
    # Not tests.saved_models.models: iterative-stratification installs a package named tests.
    from models import NAMES, TABLE, fitted, responses

    folder.mkdir(parents=True, exist_ok=True)
    for name in NAMES:
        if (folder / f"{name}.npz").exists():
            continue
        model, data = fitted(name)
        path = folder / f"{name}.multix"
        if isinstance(model, bytes):
            path.write_bytes(model)
        else:
            sklearn_multix.save(model, path)
        if path.stat().st_size > MAX_BYTES:
            path.unlink()
            sys.exit(f"{name} takes over {MAX_BYTES:,} bytes. Shrink it in models.py.")
        # A pickled pandas Index would tie the file to one version of pandas.
        if data is TABLE:
            model = sklearn_multix.load(path)
        joblib.dump(model, path.with_suffix(".joblib"), compress=9)
        np.savez_compressed(path.with_suffix(".npz"), **responses(model, data[:N_ROWS]))
        print(name)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / f"format_{FORMAT}")
