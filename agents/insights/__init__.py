"""Where the review load comes from, and what could lower it. Nothing here decides a call."""
