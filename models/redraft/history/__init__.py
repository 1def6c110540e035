"""Windows over earlier records, such as `count(by card within 1h)`. See docs/reference/windows.md.

`plan` says what to keep for some windows, and `series` keeps and reads it for one record. It lies in the
`blocks` of a `store`: single events, which a busy key merges into `panes`.
"""
