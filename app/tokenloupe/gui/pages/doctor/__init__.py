"""The Doctor page."""

from tokenloupe.gui.pages.doctor.page import DoctorPage

__all__ = ["DoctorPage"]
