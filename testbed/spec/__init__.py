"""What a user writes: typed models, units, YAML with line numbers, the library and the schema."""
