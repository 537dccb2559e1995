"""The public Python API."""

__all__: list[str] = []
