"""The optical music recognition network, which reads one bar of drum notation."""
