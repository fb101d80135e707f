"""The Matplotlib renderer. Page coordinates are in points, with the origin at the bottom left."""
