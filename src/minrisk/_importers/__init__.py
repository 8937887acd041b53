"""From another library's fitted model to a formula, with one file for each library."""
