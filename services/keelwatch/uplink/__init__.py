"""Carries the log of a site to its shore centre."""
