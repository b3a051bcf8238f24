"""Records how each batch job ended. The Python API is exactly the names in `__all__`."""

__all__: list[str] = []
