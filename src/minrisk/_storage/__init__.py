"""Saved files and pickles: the archive, its types, the checks, and the way from older formats."""
