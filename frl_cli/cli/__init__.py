"""The commands: each parses, calls and prints. Heavy imports stay inside functions."""
