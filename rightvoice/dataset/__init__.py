"""A set as its files describe it. Building writes these, and scoring and systems read them."""
