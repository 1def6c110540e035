"""Mergeable classifiers, one to a file."""

from redraft.algebra.registry import exporter

__getattr__ = exporter(__name__)
