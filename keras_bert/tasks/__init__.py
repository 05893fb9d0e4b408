"""Tasks: how examples become features, which head reads them, and how its outputs become scored answers."""
