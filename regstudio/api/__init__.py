"""The Python API. The `regstudio` package exports its public names."""
