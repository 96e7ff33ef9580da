"""How background work is started and shares a worker's threads."""
