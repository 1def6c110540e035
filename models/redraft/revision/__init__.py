"""Learners that start from a rule and revise it."""
