"""The live watch: the threads that keep sensors open, tell the crew and keep house, under either runner."""
