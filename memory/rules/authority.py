"""The levels of authority, weakest first. A claim gets its level from its evidence alone."""

NONE, EXTERNAL, SYSTEM, USER, ADMIN = ORDER = ("none", "external", "system", "user", "admin")

rank = ORDER.index
