"""A file replayed through the engine, and what came of it."""
