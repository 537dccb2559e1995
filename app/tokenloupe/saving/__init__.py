"""What Repair, Expand and Revert share to write a model: one resize, and one checked writer."""
