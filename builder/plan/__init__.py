"""Every choice behind an item, as data. Nothing here touches audio."""
