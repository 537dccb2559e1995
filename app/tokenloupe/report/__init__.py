"""Results as JSON, HTML and PDF."""
