"""Personality-aware hypergraph learning (VM2HL, Zhao et al., IJCAI 2018) for studies of rated trials."""
