"""Turn-taking: what a voice agent's VAD makes of an output."""
