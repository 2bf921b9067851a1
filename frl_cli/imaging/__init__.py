"""Image files and arrays, without torch."""
