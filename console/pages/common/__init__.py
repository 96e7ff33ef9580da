"""What pages are built from: access checks, paging, and safe handling of forms."""
