"""The engine of the default recipe: it runs whatever a model file describes."""
