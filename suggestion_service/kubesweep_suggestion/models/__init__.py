"""What the results so far predict about configurations that have not been tried."""
