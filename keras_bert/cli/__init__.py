"""The `keras-bert` command: parse, call the library, print."""
