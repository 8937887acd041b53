"""Counting, normalising and deciding on arrays, and the risks: the thin facade."""
