"""Readers, as in Paddle: callables without arguments that each start a new pass over some items."""
