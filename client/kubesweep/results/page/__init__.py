"""The page about one sweep: saved as a report, or served live by the dashboard."""
