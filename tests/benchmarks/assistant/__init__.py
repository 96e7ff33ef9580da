"""A personal assistant's chat of 200 turns, in which its user decides the calls."""
