"""The files that users bring. `registry` says which reader takes which."""
