"""Where samples come from: files, and live sensors."""
