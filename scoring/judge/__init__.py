"""One paired comparison, and the order, the pick and the weaknesses that follow from it. It words nothing."""
