"""The pure scheduler, and the driver that carries out its instructions."""
