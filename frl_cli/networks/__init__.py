"""The transform and the architectures."""
