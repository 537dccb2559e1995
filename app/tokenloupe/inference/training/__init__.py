"""Training new rows and adapters."""
