"""What is fitted to many records at once: boosted trees, and the rule that tenants share.

A `sample` becomes a `table` of numbers, weighted by `influence`. `boosting` fits `trees` to it, and
`revision` edits a rule on it. docs/guides/sharing.md gives the ideas.
"""
