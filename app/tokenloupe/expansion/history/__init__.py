"""The expansions that a model has had: listing, undoing and repeating them."""
