"""One HTML page about a policy, for those who must approve it."""
