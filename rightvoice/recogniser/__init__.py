"""Speech recognisers with word times, behind one interface."""
