"""Advisory detectors. A finding moves a call up the queue, and no decision reads it."""
