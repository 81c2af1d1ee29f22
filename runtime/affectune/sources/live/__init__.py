"""Sensors, captured in their own threads and put on one clock."""
