"""Plans allow risky calls in advance. A clean run declares one, or an admin makes it standing."""
