"""The methods of diagnosis. Each reads one kind of observation, and yields symptoms."""
