"""Does the default find groups of rows in real tables once each column is shuffled on its own?

    python benchmarks/shuffled_tables.py TABLE...

The columns keep their laws, however odd, but are independent. So there is one group of rows.
Each file's first column holds the rows' names.
"""

import argparse
from pathlib import Path

import numpy as np

from lbmlib import LatentBlockModel, read_table

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("tables", nargs="+", type=Path)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()

rng, whole = np.random.default_rng(options.seed), 0
for path in options.tables:
    x = read_table(path, row_names=True).values
    model = LatentBlockModel().fit(rng.permuted(x, axis=0))
    whole += model.n_row_clusters_ == 1
    if model.n_row_clusters_ > 1:
        print(f"{path.name}: {model.n_row_clusters_} groups, by {model.candidates_.model[0]}")
print(f"One group of rows in {whole} of {len(options.tables)} tables.")
