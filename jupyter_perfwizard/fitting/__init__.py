"""The model library, the search and the intervals."""
