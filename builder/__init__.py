"""Makes a build: plan (data only), render (plan to samples, no new choices), write."""
