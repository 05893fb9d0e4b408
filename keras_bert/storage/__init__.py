"""Reading and writing files, on any file system."""
