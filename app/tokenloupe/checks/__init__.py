"""Doctor: what is wrong with a fine-tune, why, and how to mend it. Each check is a file in `rules`."""
