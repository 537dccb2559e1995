"""The panels that train, evaluate and undo an expansion."""
