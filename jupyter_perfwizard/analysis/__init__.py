"""Questions asked of experiments and models."""
