"""Schedulers reached through PSI/J, which builds the commands and reads their replies."""
