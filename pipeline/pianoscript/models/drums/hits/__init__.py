"""The network that detects drum hits in a mix."""
