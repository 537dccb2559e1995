"""What a model does: its surprise at each token, its answers, and the samples that it finds hardest."""
