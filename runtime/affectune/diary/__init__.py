"""A person's readings over days and weeks: how they are stored, summed up and shown."""
