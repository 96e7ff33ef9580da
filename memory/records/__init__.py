"""Writing records: proposal, admission, confirmation, correction and disputes."""
