"""Computes a scenario's covariances and performance measures."""

import sys

from lbmlib.io.netcdf import open_result, save_result
from lbmlib.study.stages.covariance import summarise

estimates, output = sys.argv[1:]
save_result(summarise(open_result(estimates, "estimates")), output, "covariance")
