"""Carries out a plan, locally or through a scheduler."""
