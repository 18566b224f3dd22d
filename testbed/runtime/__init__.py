"""What a program inside a lab is given: the site, its settings, and modelled hardware."""
