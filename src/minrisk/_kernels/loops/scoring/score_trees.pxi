# Scores from decision trees.
