"""Search spaces, algorithms and schedulers, and the HTTP service in front of them."""
