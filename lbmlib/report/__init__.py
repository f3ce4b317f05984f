"""Figures and static pages."""
