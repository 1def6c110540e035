"""Simulated tenants, for trying Redraft out."""
