"""Thin commands. The only printing; heavy imports wait until a command runs."""
