"""From a plan to audio. Nothing here makes a choice."""
