"""Generous estimates of what jobs need, for the cluster's requests and the study's limits."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lbmlib.study.config.design import Design

CHUNK_BYTES = 64e6  # a job holds its matrices twice, beside 300 MB of libraries
MARGIN = 20  # a cluster kills a job that outlasts its request
SEARCHED = 10  # a search by ICL, in fits
SAMPLED = 20  # a run of the sampler, likewise
FUNCTION = 0.02  # seconds: a guess at one call of an estimator of the user's
JOBS_AT_ONCE = 16  # for the peak of temporary files
MOST_CHUNKS = 50_000  # past this, Snakemake takes minutes and gigabytes to plan


class Cost(NamedTuple):
    megabytes: int
    minutes: int
    effort: int  # the job's weight in the progress bar: about its milliseconds


def _cost(memory: float, seconds: float) -> Cost:
    """From the bytes of a job's arrays, and the seconds that it is expected to take."""
    minutes = 5 + math.ceil(MARGIN * seconds / 60)
    return Cost(400 + math.ceil(memory / 1e6), minutes, 50 + int(1000 * seconds))


def _parameters(design: Design) -> int:
    return sum(design.groups) + np.size(design.thetas[0][2])


def _stored(design: Design, n: int, d: int) -> tuple[float, float]:
    """The bytes of one replicate's temporary matrix, and of its fits."""
    return 4.0 * n * d, 20.0 * _parameters(design) ** 2 + 4.0 * (n + d)


def chunk_length(design: Design, n: int, d: int, most: int) -> int:
    in_memory = int(CHUNK_BYTES // sum(_stored(design, n, d)))
    return max(min(in_memory, most, design.replicates_at(n, d)), 1)


def _seconds_to_fit(design: Design, n: int, d: int) -> float:
    """One replicate's."""
    groups = design.fit_groups if isinstance(design.fit_groups, list) else design.groups
    fits = 1 + ("mle" in design.estimators) + SEARCHED * (design.fit_groups == "icl")
    return fits * math.prod(groups) * (1.2e-4 + 5e-9 * n * d) + FUNCTION * len(design.functions)


def of_chunk(design: Design, n: int, d: int, replicates: int) -> Cost:
    memory = 2 * replicates * sum(_stored(design, n, d)) + 40.0 * n * d
    sampled = SAMPLED * min(replicates, design.sampler_replicates)
    return _cost(memory, (replicates + sampled) * _seconds_to_fit(design, n, d))


def of_simulation(design: Design, n: int, d: int, replicates: int) -> Cost:
    drawing = _cost(0, replicates * (1e-4 + 1e-8 * n * d))
    return drawing._replace(megabytes=of_chunk(design, n, d, replicates).megabytes)


def of_probes(design: Design) -> Cost:
    """A probed replicate takes about as long as five fits."""
    seconds = sum(5 * design.probe_replicates * _seconds_to_fit(design, *s) for s in design.sizes)
    return _cost(max(50.0 * n * d for n, d in design.sizes), seconds)


def of_tables(files: Iterable[Path]) -> Cost:
    """The fit of a dataset."""
    size = sum(file.stat().st_size for file in files)
    return _cost(600e6 + 20 * size, 15 + 3e-6 * size)


def of_estimates(design: Design) -> Cost:
    cells = 3 * math.prod(len(set(side)) for side in zip(*design.sizes, strict=True))
    numbers = cells * (design.replicates * (_parameters(design) + 5) + 2 * _parameters(design) ** 2)
    return _cost(400e6 + 60.0 * numbers, 0.2 + numbers / 6e6)


def refuse_if_too_large(
    designs: Iterable[Design], chunk_size: int, memory_gb: float, disk_gb: float
) -> None:
    kept, temporary, chunks = 0.0, 0.0, 0
    for design in designs:
        needs = {"its estimates": of_estimates(design)}
        for n, d in design.sizes:
            length, (matrix, fits) = chunk_length(design, n, d, chunk_size), _stored(design, n, d)
            needs[f"the size {n} x {d}"] = of_chunk(design, n, d, length)
            replicates = design.replicates_at(n, d)
            kept, temporary = kept + 2 * fits * replicates, max(temporary, matrix * length)
            chunks += math.ceil(replicates / length)
        for what, cost in needs.items():
            if cost.megabytes > 1000 * memory_gb:
                raise ValueError(
                    f"scenarios.{design.name}: {what} would need {cost.megabytes / 1000:.3g} GB of "
                    f"memory, past limits.memory_gb ({memory_gb:g}); lower `sizes` or "
                    "`replicates`, or raise the limit"
                )
    if (disk := (kept + JOBS_AT_ONCE * temporary) / 1e9) > disk_gb:
        raise ValueError(
            f"the study would need {disk:.3g} GB of disk, past limits.disk_gb ({disk_gb:g}); "
            "lower `sizes` or `replicates`, or raise the limit"
        )
    if chunks > MOST_CHUNKS:
        raise ValueError(
            f"the study would have {chunks} chunks, past {MOST_CHUNKS}; "
            "raise `chunk_size`, or lower `sizes` or `replicates`"
        )
