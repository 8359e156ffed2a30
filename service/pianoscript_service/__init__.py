"""The front doors. Their logic is in the library."""
