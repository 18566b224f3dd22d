"""Records of real faults: reading them, describing them, and replaying them on a fabric."""
