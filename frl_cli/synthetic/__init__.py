"""Noise simulators and generated scenes."""
