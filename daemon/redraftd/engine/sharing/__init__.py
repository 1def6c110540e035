"""Tenants learn from each other, by way of numbered versions. docs/guides/sharing.md gives the ideas.

Every task is a `member`: it samples what its models are taught, and advises them from the version in force.
One task is also the `owner`, which merges the samples and makes the versions. `exchange` carries both ways.
"""
