"""Whether a source, a record or a run may be used, given the tenant's quarantines."""
