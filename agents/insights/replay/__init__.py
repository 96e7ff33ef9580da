"""What the gate would decide under other labels or plans: over history, or a table of cases."""
