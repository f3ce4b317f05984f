from .families import get_family as get_family
from .fit.estimator import LatentBlockModel as LatentBlockModel
from .fit.tables import Table as Table
from .fit.tables import TableError as TableError
from .fit.tables import as_table as as_table
from .fit.tables import read_table as read_table
from .inference.complete import complete_estimate as complete_estimate
from .inference.complete import complete_log_likelihood as complete_log_likelihood
from .inference.likelihood.mle import maximum_likelihood as maximum_likelihood
from .inference.likelihood.observed import log_likelihood as log_likelihood
from .io.netcdf import open_result as open_result
from .model.labels import align as align
from .model.labels import confusion_matrix as confusion_matrix
from .model.labels import label_distance as label_distance
from .model.parameters import Parameters as Parameters
from .model.ratios import Ratios as Ratios
from .model.separation import chernoff_exponents as chernoff_exponents
from .model.separation import distinctness as distinctness
from .model.separation import expected_mislabelled as expected_mislabelled
from .model.simulation import simulate as simulate
from .model.size import required_size as required_size
from .model.symmetry import count_symmetries as count_symmetries
from .model.symmetry import equivalent as equivalent
from .model.symmetry import symmetries as symmetries
from .study.regenerate import regenerate as regenerate

__version__: str
