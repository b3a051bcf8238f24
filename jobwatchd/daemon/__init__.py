"""`jobwatchd run`: the loop, its signals, and systemd."""
