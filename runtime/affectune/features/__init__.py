"""Causal, streaming features: samples in, one row every half second out."""
