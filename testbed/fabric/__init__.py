"""The fabric as a graph: its generators, importers, addresses, routes and analyses."""
