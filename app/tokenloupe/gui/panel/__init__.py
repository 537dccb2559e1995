"""The side panel: the selected token, wherever it was clicked."""
