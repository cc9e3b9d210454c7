"""From real recordings to an imported set: survey the channels, plan the trials, write the audio."""
