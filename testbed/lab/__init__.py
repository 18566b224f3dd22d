"""The live network. It exists in namespaces of its own, and ends with the process that asked."""
