"""Pages for a tenant's members, reviewer groups and notification channels."""
