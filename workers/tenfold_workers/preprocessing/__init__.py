"""Selecting, filling, coding and scaling columns, all learned from training rows alone."""
