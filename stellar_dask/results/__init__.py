"""The result folder: parts, provenance, verification, export and report."""
