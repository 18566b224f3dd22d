"""The cabling as a graph: generators, importers, addresses, and routes as a function of a view."""
