"""Running a network on a whole image: devices, noise measurement, holes and tiles."""
