"""The insights page, and the replay that forms show before they save."""
