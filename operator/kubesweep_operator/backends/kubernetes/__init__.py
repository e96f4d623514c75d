"""The back end that runs trials as pods, and the operator process around it."""
