"""The local page: the live reading, corrections, and guided calibration."""
