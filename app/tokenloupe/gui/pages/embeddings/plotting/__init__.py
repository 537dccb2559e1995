"""A scatter plot of a point per token, which stays smooth with hundreds of thousands of them."""
