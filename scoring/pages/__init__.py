"""Static pages and table exports."""
