"""Translates Katib's v1beta1 Experiments into ours, and says where the meaning changes."""
