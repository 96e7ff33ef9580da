"""The review queue, and each call's page, which is called its card."""
