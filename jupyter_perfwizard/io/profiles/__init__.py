"""Readers of profiles and traces: each makes an Experiment of one run."""
