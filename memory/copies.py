"""Which sources count as copies of what a case names, when they have the same text."""

TELLING_CHARS = 16  # a shorter text turns up anywhere by chance, even if staff call it poison
