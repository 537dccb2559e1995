"""The Compare page."""

from tokenloupe.gui.pages.compare.page import ComparePage

__all__ = ["ComparePage"]
