"""What the network did in a trial: beliefs, detection, routes, traffic, queues and clocks."""
