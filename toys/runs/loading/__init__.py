"""From a name or a user's file, and changes to its settings, to a checked request for a run."""
