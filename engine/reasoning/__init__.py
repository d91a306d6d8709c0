"""The stages of a job: planning, steps, composing and critique."""
