"""What each step of a job contributed, and where a failure began."""
