"""The Expand page and its wizard."""

from tokenloupe.gui.pages.expand.page import ExpandPage

__all__ = ["ExpandPage"]
