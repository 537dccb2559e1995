"""What the slides say, as plain values: a module for each page's deck. `gui/slides` draws them."""
