"""The Latent Block Model: co-clustering with intervals, and simulation tests of its theory."""

import lazy_loader

__version__ = "0.1.0"

# The public names are those of __init__.pyi, where editors and type checkers read them. Each is
# imported on first use, so that a job or a command pays only for what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
