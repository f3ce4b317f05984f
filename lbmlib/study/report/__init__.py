"""The study's figures and pages."""
