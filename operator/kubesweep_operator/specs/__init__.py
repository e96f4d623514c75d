"""Builds what a worker is given: the filled-in template, its variables and its assignment."""
