"""Network definitions, their input features and the packaged weights."""
