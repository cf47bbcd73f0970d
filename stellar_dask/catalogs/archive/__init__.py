"""TAP archives, fetched to local Parquet without losing a row."""
