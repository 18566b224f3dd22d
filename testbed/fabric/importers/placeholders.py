"""What people and spreadsheets write where they have no value. None is ever taken for one."""

_OF_PEOPLE = "- -- --- \u2013 \u2014 ? ?? ??? n/a n.a. na none null nan tbd tba tbc todo unknown"
_OF_SPREADSHEETS = "#n/a #ref! #value! #name? #div/0! #num! #null! #spill! #error!"

NOT_VALUES = frozenset(f"{_OF_PEOPLE} {_OF_SPREADSHEETS}".split())
"""In lower case."""
FILL_IN = "give its name, or remove the cable"
