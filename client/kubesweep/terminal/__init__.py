"""What people read in a terminal: a plan, a run as it goes, and the state of a sweep."""
