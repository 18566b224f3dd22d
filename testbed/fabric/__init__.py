"""The cabling as a graph: generators, addresses, and routes as a function of a view."""
