"""Files that ship with regstudio: examples, lessons, icons and the manual."""
