"""What the stages measure on a voice, its phones and its words."""
