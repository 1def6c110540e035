"""A whole deployment in one file. `save` writes it, `restore` puts it back, and `resize` regroups it."""
