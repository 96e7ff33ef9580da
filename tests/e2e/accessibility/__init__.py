"""Every console page under axe-core, at phone width and in each role: `make accessibility`."""
