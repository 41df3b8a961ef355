"""Whole jobs, from inputs to result rows."""
