"""Every feature through every interface, beside its floor. See docs/timings.md."""
