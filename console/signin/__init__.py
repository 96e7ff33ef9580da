"""Second factors and single sign-on."""
