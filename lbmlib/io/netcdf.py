"""netCDF files that say what they are: their kind, format version and software."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import netCDF4
import numpy as np

from lbmlib.arrays import Array
from lbmlib.io.files import DRAFT, PathLike, replacing

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSIONS = {"matrices": 1, "fits": 1, "probes": 1, "estimates": 1, "covariance": 1, "fit": 2}
LIBRARIES = ["lbmlib", "numpy", "scipy", "xarray", "netCDF4"]
Variables = Mapping[str, tuple[tuple[str, ...], Array]]


class Piece(NamedTuple):
    """A variable's values at one label of each of its leading dimensions."""

    name: str
    labels: Mapping[str, Any]
    dimensions: tuple[str, ...]  # the others
    values: Array


def _stamp(kind: str) -> dict[str, Any]:
    versions = {name: sys.modules[name].__version__ for name in LIBRARIES if name in sys.modules}
    versions["python"] = sys.version.split()[0]
    return {"kind": kind, "format_version": FORMAT_VERSIONS[kind], "versions": json.dumps(versions)}


def _refuse_unknown(path: PathLike, attributes: Mapping[str, Any], kind: str | None) -> None:
    found, version = attributes.get("kind"), attributes.get("format_version", 0)
    if kind not in (None, found) or found is None:
        raise ValueError(f"{path} is not an lbmlib {kind or 'result'} file (its kind is {found})")
    if version > FORMAT_VERSIONS.get(found, -1):
        raise ValueError(
            f"{path} is a {found} file of format version {version}, which is newer than this "
            "lbmlib knows: upgrade lbmlib"
        )


def _final(path: PathLike) -> Path:
    """Where a file in a draft folder is meant to end up."""
    return Path(*(part for part in Path(path).parts if not part.startswith(DRAFT)))


@contextmanager
def _writing(path: PathLike, durable: bool = True) -> Iterator[Path]:
    with replacing(path, durable) as draft:
        try:
            yield draft
        except (RuntimeError, PermissionError) as error:  # netCDF hides the system's own reason
            raise OSError(
                f"could not write {_final(path)}: is the disk full, or the folder read-only? "
                f"({error})"
            ) from None


def save_result(dataset: "xr.Dataset", path: PathLike, kind: str) -> None:
    with _writing(path) as draft:
        dataset.assign_attrs(_stamp(kind)).to_netcdf(draft, engine="netcdf4")


def save_pieces(frame: "xr.Dataset", pieces: Iterable[Piece], path: PathLike, kind: str) -> None:
    """A dataset's coordinates, then its floats by pieces. The rest is NaN, and takes no room."""
    with _writing(path) as draft:
        frame.assign_attrs(_stamp(kind)).to_netcdf(draft, engine="netcdf4")
        with netCDF4.Dataset(draft, "a") as file:
            for name, labels, dimensions, values in pieces:
                if name not in file.variables:
                    _add_dimensions(file, dimensions, values.shape)
                    chunk = (*[1] * len(labels), *values.shape)
                    file.createVariable(
                        name, float, (*labels, *dimensions), compression="zlib", complevel=1,
                        chunksizes=chunk, fill_value=np.nan, chunk_cache=1,
                    )  # fmt: skip
                at = [
                    frame.indexes[dimension].get_loc(label) for dimension, label in labels.items()
                ]
                file[name][*at, *map(slice, values.shape)] = values


def _add_dimensions(file: netCDF4.Dataset, names: Iterable[str], shape: Iterable[int]) -> None:
    for name, length in zip(names, shape, strict=True):
        if name not in file.dimensions:
            file.createDimension(name, length)


def open_result(path: PathLike, kind: str | None = None) -> "xr.Dataset":
    """A result file, read whole. A format newer than this version knows is refused.

    Parameters
    ----------
    path : path
        A netCDF file that lbmlib wrote. docs/results.md lists the variables of each kind.
    kind : str, optional
        Refuses a file of any other kind: `estimates`, `covariance`, `probes`, `fit`, and so on.

    Returns
    -------
    dataset : xarray.Dataset
        In memory, so the file is closed again.

    Examples
    --------
    >>> estimates = lbmlib.open_result("results/quick/bernoulli/estimates.nc")
    >>> estimates.alpha.sel(estimator="variational", n=100, d=100).dims
    ('replicate', 'row_group', 'column_group')
    """
    import xarray as xr

    dataset = xr.load_dataset(path, engine="netcdf4")
    _refuse_unknown(path, dataset.attrs, kind)
    return dataset


def attributes_of(path: PathLike) -> dict[str, Any]:
    """A file's attributes; none if it is absent or is not netCDF."""
    try:
        with netCDF4.Dataset(path) as file:
            return file.__dict__
    except OSError:
        return {}


def open_lazily(path: PathLike, kind: str | None = None) -> "xr.Dataset":
    """As `open_result`, but a part is read only when it is asked for, and is not kept."""
    import xarray as xr

    netCDF4.set_chunk_cache(size=1)  # or each variable of each open file would keep up to 64 MB
    dataset = xr.open_dataset(path, engine="netcdf4", cache=False)
    _refuse_unknown(path, dataset.attrs, kind)
    return dataset


def save_chunk(variables: Variables, path: PathLike, kind: str, **attributes: Any) -> None:
    """As `save_result`, but without xarray, whose import would outlast many a chunk's work."""
    durable = kind != "matrices"  # they are deleted within moments
    with _writing(path, durable) as draft, netCDF4.Dataset(draft, "w") as file:
        file.setncatts(attributes | _stamp(kind))
        for name, (dimensions, values) in variables.items():
            _add_dimensions(file, dimensions, values.shape)
            stored = values.astype(np.int8) if values.dtype == bool else values
            file.createVariable(name, stored.dtype, dimensions, fill_value=False)[:] = stored


def open_chunk(path: PathLike, kind: str) -> Variables:
    with netCDF4.Dataset(path) as file:
        _refuse_unknown(path, file.__dict__, kind)
        file.set_auto_mask(False)
        return {name: (values.dimensions, values[:]) for name, values in file.variables.items()}
