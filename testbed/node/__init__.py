"""What runs on an emulated node. It learns only from its ports and from frames that reach them."""
