"""Keeping secret arguments from staff, in a call and in whatever repeats them."""
