"""Comparing ways to personalise: on any corpus, and as the DWA paper does on MuSe-Personalisation."""
