"""manyhop beside its peers, on the same models, index and questions. See `--help`."""
