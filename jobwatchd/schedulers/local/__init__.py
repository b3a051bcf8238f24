"""Jobs that are plain processes on this host."""
