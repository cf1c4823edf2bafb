"""A simulated fleet, watched by the real pipeline and shown on the real console."""
