"""Asking the model whether each term has kept its meaning, and distilling those that have not."""
