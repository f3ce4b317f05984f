"""Files of format version 1, which every later version must open. Never write them again."""

import shutil
from pathlib import Path

import netCDF4
import numpy as np
import pytest

import lbmlib
from lbmlib.io.netcdf import FORMAT_VERSIONS, open_chunk
from lbmlib.study.evidence import Evidence
from lbmlib.study.stages.gather import gather

STORED = Path(__file__).parent / "stored"
CELL = {"estimator": "variational", "n": 12, "d": 10}
ALPHA = [[1.9636097, 0.1177831], [0.6286087, 1.4505887]]
VALUES = {
    "matrices": ("x", {"replicate": 2, "row": 0}, [4, 6, 3, 6, 3, 2, 3, 8, 7, 3]),
    "fits": ("variational.estimate", {"replicate": 2, "parameter": 5}, ALPHA[0][0]),
    "probes": ("truth_observed", {}, [[1.5e-06, 6.9e-05, 3e-07]]),
    "estimates": ("alpha", CELL | {"replicate": 2}, ALPHA),
    "covariance": ("bias", CELL | {"parameter": "alpha[0, 0]"}, 0.067202),
}


@pytest.mark.parametrize("kind", sorted(FORMAT_VERSIONS.keys() - {"fit"}))
def test_a_stored_file_opens_with_its_values(kind):
    name, where, expected = VALUES[kind]
    dataset = lbmlib.open_result(STORED / f"{kind}_v1.nc", kind)
    np.testing.assert_allclose(dataset[name].sel(where), expected, rtol=0, atol=1e-7)
    assert dataset.attrs["seed"] == 1


def test_the_stages_still_read_the_stored_files():
    evidence = Evidence(lbmlib.open_result(STORED / "estimates_v1.nc"))
    again = gather(evidence.design, [open_chunk(STORED / "fits_v1.nc", "fits")])
    assert again.alpha.equals(evidence.estimates.alpha)


@pytest.mark.parametrize("read", [lbmlib.open_result, open_chunk])
def test_a_newer_format_or_another_kind_is_refused(tmp_path, read):
    path = shutil.copy(STORED / "fits_v1.nc", tmp_path)
    with pytest.raises(ValueError, match="not an lbmlib estimates file"):
        read(path, "estimates")
    with netCDF4.Dataset(path, "a") as file:
        file.format_version = FORMAT_VERSIONS["fits"] + 1
    with pytest.raises(ValueError, match="newer than this lbmlib knows: upgrade"):
        read(path, "fits")
