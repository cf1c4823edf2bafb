"""The shore centre: it copies and countersigns the logs of a fleet, and answers questions about them."""
