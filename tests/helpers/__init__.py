"""What the tests share: made-up inputs, and stand-ins for hardware."""
