"""Fields that a tenant's model derives from times, free text and lists. See docs/reference/text.md.

They are added to a record before `step` sees it, so the ensemble and the search treat them as any others.
Each is an expression of the rule language, run by its interpreter, so a condition on one prints as what it
means. Start at `deriver`.
"""
