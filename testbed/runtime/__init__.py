"""What a program inside a lab is given: the layout, its settings, and modelled hardware."""
