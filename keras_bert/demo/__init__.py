"""Every stage of the main job, on text that any installation already has."""
