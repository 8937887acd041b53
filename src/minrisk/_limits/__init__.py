"""Limits on actions, and the prices and allocations that keep them."""
