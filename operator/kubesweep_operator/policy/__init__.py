"""Pure decisions: synchronous functions over frozen values, with time as an argument."""
