"""How much a claim may be relied on. It comes from the claim's evidence and from nothing else."""

NONE, EXTERNAL, SYSTEM, USER, ADMIN = ORDER = ("none", "external", "system", "user", "admin")

rank = ORDER.index
