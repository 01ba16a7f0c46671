"""The bundled elements, and the way from a model and its damage to a system and its changes."""
