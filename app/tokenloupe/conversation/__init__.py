"""From messages to rendered text, IDs and labels: once, for every page."""
