"""Questions about the rows of a matrix, answered once for Doctor, Embeddings and Expand."""
