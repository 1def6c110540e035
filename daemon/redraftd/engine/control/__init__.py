"""Operators' commands, and what they need: checkpoints, histories and exported tenants."""
