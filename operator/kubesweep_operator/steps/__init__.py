"""The steps of one pass, which run_pass.py calls in order. No step imports another."""
