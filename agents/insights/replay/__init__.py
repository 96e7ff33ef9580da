"""What the gate would decide under another policy: over history, or for a table of cases."""
