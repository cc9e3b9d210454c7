"""The verdict on one system against another."""
