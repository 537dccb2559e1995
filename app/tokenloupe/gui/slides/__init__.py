"""Presentation mode: one painter draws a slide, on the stage and in a PDF."""
