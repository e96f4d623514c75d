"""Reads metrics from what a trainer prints and sends them to the operator."""
