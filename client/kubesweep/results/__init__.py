"""What a sweep found: how sure its winner is, what to try next, and the plots, pages and exports that show it."""
