"""What Python callers, `star` and the page use."""
