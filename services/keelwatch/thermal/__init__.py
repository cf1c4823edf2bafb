"""The thermal stage: tells from a few imagers whether a hold burns, and which container."""
