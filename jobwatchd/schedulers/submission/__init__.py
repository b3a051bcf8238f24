"""What submitting needs on every scheduler."""
