"""A regression of the objective on the parameters, and what can be read from it."""
