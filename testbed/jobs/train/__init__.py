"""A real data-parallel training job, and what brings it back after it has hung."""
