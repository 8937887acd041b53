"""Which measurements are worth their price, and when to stop measuring."""
