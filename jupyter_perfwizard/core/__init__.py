"""The types and their algebra. Nothing here reads or writes a file."""
