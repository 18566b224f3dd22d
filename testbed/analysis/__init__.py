"""From journals to tables and findings. Every figure is a function of the journal alone."""
