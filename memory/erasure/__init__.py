"""Erasing text, on request or by age. Emptied rows (tombstones) and lineage stay.

`reach` works out what an erasure affects. `wiping` empties the rows that go whole, and
`row_redaction` replaces the erased words in rows that stay. The API calls redacted rows "blotted".
"""
