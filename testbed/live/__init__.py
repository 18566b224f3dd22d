"""A lab that stays up, for a person or a program to drive."""
