"""Plans: those that a clean run declares, and standing ones from an admin."""
