"""An expanded model against its original, on text that neither mining nor training saw."""
