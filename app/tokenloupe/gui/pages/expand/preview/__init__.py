"""The parts of the Preview step."""
