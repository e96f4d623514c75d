"""Reads metrics from a trainer's output and files."""
