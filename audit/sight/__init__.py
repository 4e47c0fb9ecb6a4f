"""The audit of windows that have no tree, and are read by their pixels."""
