"""Public request, answer and event types, and the HTTP client."""
