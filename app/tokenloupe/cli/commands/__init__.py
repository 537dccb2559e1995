"""One module per command, each with `register(commands)`; they are found by listing this folder."""
