"""The emulated network in the kernel: nodes' namespaces, cables, queues and IP stacks."""
