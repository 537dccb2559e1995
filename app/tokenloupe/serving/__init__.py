"""Whether other programs give a model the tokens of its training, and getting it into them."""
