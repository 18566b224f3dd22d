"""The probe mesh: real IP packets from host to host, for faults that no link detector sees."""
