"""What BoostedBayes and TreeAugmentedBayes share: how they read their training rows."""
