"""Watching a rule after launch: its sums by period, and the alarms that they raise."""
