"""The search space: its axes, its constraints, and the configurations that they leave."""
