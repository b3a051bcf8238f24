"""Torque and PBS Pro, and the sources that they share."""
