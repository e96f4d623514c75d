"""What the reconciler keeps in memory about one experiment between passes."""
