"""What measures a running program."""
