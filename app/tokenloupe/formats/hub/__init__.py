"""Repositories on the Hugging Face Hub, and their local cache."""
