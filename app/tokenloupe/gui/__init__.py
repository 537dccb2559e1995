"""The window. This process holds Qt and results; the work happens in workers."""
