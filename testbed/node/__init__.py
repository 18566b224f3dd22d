"""The software of an emulated node. It learns only from its own ports and the frames on them."""
