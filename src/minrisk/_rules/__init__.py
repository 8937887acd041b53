"""The rule that every fitted model and policy gives, and the one way to run it."""
