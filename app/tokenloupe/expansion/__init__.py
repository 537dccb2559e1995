"""Adding tokens to a model: a `Recipe` says what to add, and every step is a function of it."""
