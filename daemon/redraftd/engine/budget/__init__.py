"""Flagging at most a share of the records, and choosing those that are most worth it."""
