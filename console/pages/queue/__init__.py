"""The review queue, and the card of one call."""
