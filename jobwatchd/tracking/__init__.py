"""The polling rules, written once for every back end."""
