"""From outputs to stored scores: check, calibrate, measure, publish."""
