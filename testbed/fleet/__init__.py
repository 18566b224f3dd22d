"""What flaps and failures cost a whole fleet in a year, and what each remedy would save."""
