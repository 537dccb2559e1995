"""Whether other programs read a written model as it was trained, and getting it into llama.cpp."""
