"""The searches behind `certified`, one for each kind of problem. None grades its own plans."""
