"""Checkpoints: their format, the manifest, and the download cache."""
