"""Servers and fixtures that the tests share. `plugin` loads them."""
