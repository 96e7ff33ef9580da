"""The page behind a signed link, on which a user decides one call without signing in."""
