"""Seeing and clearing what tokenloupe has downloaded or computed."""

from tokenloupe.formats.cache import CacheContents, CacheEntry, clear_cache, list_cache, update_model

__all__ = ["CacheContents", "CacheEntry", "clear_cache", "list_cache", "update_model"]
