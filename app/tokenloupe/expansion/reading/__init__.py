"""Finding what a term means to the model: the words that its first layers read alike."""
