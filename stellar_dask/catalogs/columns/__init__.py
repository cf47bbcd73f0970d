"""Which of a table's columns holds which input, and in what unit."""
