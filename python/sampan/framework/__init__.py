"""Types, random state, gradient switches and files: what the rest of the package stands on."""
