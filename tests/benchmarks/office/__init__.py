"""Twenty office scenarios against the real client and server. See docs/figures.md."""
