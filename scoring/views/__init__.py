"""What people read. A view renders what the judge decided, and decides nothing."""
