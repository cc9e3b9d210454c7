"""From outputs to stored scores: check, calibrate, measure and publish, in that order and each once."""
