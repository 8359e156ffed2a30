"""The network that classifies a single drum hit."""
