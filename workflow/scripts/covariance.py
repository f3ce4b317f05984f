"""Computes a scenario's covariances and performance measures."""

import sys

from lbmlib.study.performance import summarise
from lbmlib.study.storage import open_result, save_result

estimates, output = sys.argv[1:]
save_result(summarise(open_result(estimates, "estimates")), output, "covariance")
