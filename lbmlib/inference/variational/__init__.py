"""Variational EM: starts, ascent, moves between optima, and the choice of groups."""
