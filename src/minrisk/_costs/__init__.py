"""Costs: the ways to write one, and how it is laid out for given classes."""
