"""One check per file, named after its code. `catalogue` finds them."""
