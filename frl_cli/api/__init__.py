"""The Python API, and the work on files and folders that is built on it."""
