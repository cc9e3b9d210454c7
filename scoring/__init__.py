"""Reads outputs, measures them, pools the measurements and presents them."""
