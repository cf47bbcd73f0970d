"""Fetching from TAP archives: every row, or an error."""
