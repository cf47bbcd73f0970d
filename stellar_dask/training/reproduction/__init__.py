"""The published paper and tutorial, rebuilt from their descriptions."""
