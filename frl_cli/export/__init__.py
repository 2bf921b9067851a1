"""Converting models."""
