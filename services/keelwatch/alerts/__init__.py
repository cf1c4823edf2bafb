"""Tells people and programs outside, from the durable outbox."""
