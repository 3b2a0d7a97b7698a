"""The formats of Extra-P, to read and to write."""
