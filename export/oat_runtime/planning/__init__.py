"""Planning on slots: the actions allowed, the goal as a cost, and the search. docs/planning.md has the method."""
