"""Random numbers inside the kernels, where a NumPy generator costs more to pass than many a fit.

A stream is an array of one 64-bit word: the state of Steele, Lea and Flood's SplitMix64.
"""

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner


def stream_of(rng: np.random.Generator) -> Array:
    return rng.bit_generator.random_raw(1)


@inner
def uniform(stream: Array) -> float:
    """Strictly between 0 and 1."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    word = stream[0]
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    word = word ^ (word >> np.uint64(31))
    return (np.int64(word >> np.uint64(12)) + 0.5) / 2.0**52


@inner
def gumbel(stream: Array) -> float:
    return -np.log(-np.log(uniform(stream)))


@inner
def bell(stream: Array) -> float:
    """Of mean 0 and variance 1, and nearly normal: for noise whose law does not matter."""
    return 2 * (uniform(stream) + uniform(stream) + uniform(stream)) - 3
