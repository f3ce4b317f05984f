"""lbmlib beside its peers: the same matrices, one thread each, default settings.

A peer that is not installed is left out. The optimum is that of EM from the true labels. * marks
labels from which lbmlib's EM ends more than 0.5 below it, or a search that chose other numbers of
groups. The speed-up is over the fastest unmarked peer that fits this model.
"""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from cases import Case, fresh_cases, read_cases, timed
from scipy import sparse
from sklearn.cluster import SpectralBiclustering
from sklearn.metrics import adjusted_rand_score

import lbmlib

Groups = tuple[int, int] | None  # None: choose them
Outcome = tuple[float, Any, Any] | None  # seconds and labels; None: not something the peer does


def ours(case: Case, x: Any, groups: Groups) -> Outcome:
    g, m = groups or (None, None)
    model = lbmlib.LatentBlockModel(g, m, family=case.our_family, random_state=0)
    seconds, _ = timed(lambda: model.fit(x))
    return seconds, model.row_labels_, model.column_labels_


def spectral(case: Case, x: Any, groups: Groups) -> Outcome:
    if not groups:
        return None
    seconds, model = timed(lambda: SpectralBiclustering(groups, random_state=0).fit(x), runs=3)
    return seconds, model.row_labels_, model.column_labels_


def sparsebm(case: Case, x: Any, groups: Groups) -> Outcome:
    from sparsebm import LBM, ModelSelection

    def fit() -> Any:
        if not groups:
            return ModelSelection("LBM", plot=False).fit(graph).best
        model = LBM(*groups, verbosity=0)
        model.fit(graph)
        return model

    if case.family != "bernoulli":
        return None
    graph = sparse.csr_matrix(x)
    seconds, model = timed(fit, runs=1)
    return seconds, model.row_labels, model.column_labels


def in_r(package: str) -> Callable[[Case, Any, Groups], Outcome]:
    def run(case: Case, x: Any, groups: Groups) -> Outcome:
        if package == "blockcluster" and not groups:
            return None
        with tempfile.NamedTemporaryFile() as file:
            (x.toarray() if sparse.issparse(x) else x).tofile(file.name)
            script, numbers = Path(__file__).with_suffix(".R"), (*x.shape, *(groups or (0, 0)))
            command = ["Rscript", str(script), package, case.family, file.name, *map(str, numbers)]
            output = subprocess.check_output(command, text=True, timeout=options.limit)
        seconds, rows, columns = output.splitlines()[-3:]
        return float(seconds), np.array(rows.split(), int), np.array(columns.split(), int)

    return run


def installed() -> dict[str, Callable[[Case, Any, Groups], Outcome]]:
    peers: dict[str, Any] = {"lbmlib": ours, "SpectralBiclustering": spectral}
    if find_spec("sparsebm"):
        peers["sparsebm"] = sparsebm
    for package in ("blockcluster", "blockmodels") if shutil.which("Rscript") else ():
        if not subprocess.run(
            ["Rscript", "-e", f"library({package})"], capture_output=True
        ).returncode:
            peers[package] = in_r(package)
    return peers


def quietly(name: str, case: Case, x: Any, groups: Groups) -> Outcome:
    for stream in sys.stdout, sys.stderr:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return PEERS[name](case, x, groups)


def compare(case: Case, choose: bool) -> str:
    x, z, w = case.draw(options.seed)
    optimum, cells, reaching = case.fit_from(x, z, w), [], {}
    standard = case.fit_from(x, *optimum.labels, ascend=False).elbo
    for name in PEERS:
        with multiprocessing.get_context("fork").Pool(1) as pool:
            try:
                job = pool.apply_async(quietly, (name, case, x, None if choose else case.groups))
                outcome = job.get(options.limit + 3)
            except (multiprocessing.TimeoutError, subprocess.TimeoutExpired):
                cells.append(f"over {options.limit:g}")
                continue
            except (subprocess.CalledProcessError, ValueError):
                cells.append("failed")
                continue
        if outcome is None:
            cells.append("")
            continue
        seconds, rows, columns = outcome
        gap = case.fit_from(x, rows, columns, ascend=False).elbo - standard
        leads_there = case.fit_from(x, rows, columns).elbo > optimum.elbo - 0.5
        if (len(set(rows)), len(set(columns))) == case.groups if choose else leads_there:
            reaching[name] = seconds
        ari = (adjusted_rand_score(z, rows) + adjusted_rand_score(w, columns)) / 2
        cells.append(
            f"{seconds:.2g}{'' if name in reaching else '*'} ({round(gap) + 0}; {ari:.2f})"
        )
    own, spectral = (reaching.pop(name, None) for name in ("lbmlib", "SpectralBiclustering"))
    rivals = min(reaching.values(), default=None), spectral
    ratios = [f"{rival / own:.0f}×" if own and rival else "" for rival in rivals]
    return " | ".join(["", f"{'choose, ' * choose}{case.case}", *cells, *ratios, ""]).strip()


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--cases", type=Path, help="a JSON list of cases; by default, fresh ones")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--limit", type=float, default=60, help="seconds that a peer may take")
parser.add_argument("--only", default="", help="run the cases whose name contains this")
options, PEERS = parser.parse_args(), installed()

print("CPU seconds (the labels' ELBO minus that of the optimum's; mean of row and column ARI)\n")
print(
    "| case |",
    " | ".join(PEERS),
    "| speed-up | over spectral |\n" + "|---" * (len(PEERS) + 3) + "|",
)
for each in read_cases(options.cases) if options.cases else fresh_cases(options.seed):
    for choosing in (False, True)[: 1 + ("mid" in each.case)] if options.only in each.case else ():
        print(compare(each, choosing), flush=True)
