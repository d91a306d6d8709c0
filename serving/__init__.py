"""The HTTP API, the web console and the command line."""
