"""The immutable nouns: mesh, sections, materials, constraints and damage."""
