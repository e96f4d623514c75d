"""What a sweep found: the confidence in its winner, what to try next, and the plots and pages that show it."""
