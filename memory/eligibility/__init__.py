"""Whether a source, a record or a run may be used while quarantines stand."""
