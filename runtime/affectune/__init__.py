"""Live valence and arousal from a wearable and a microphone, tuned to one person."""
