"""The console for people, ashore and aboard: its pages, its API, and its duties."""
