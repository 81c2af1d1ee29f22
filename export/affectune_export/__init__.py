"""The workstation side: training, export, evaluation and the hypergraph learner."""
