"""Template tags: `{% load console %}`."""
