"""A system of equations that knows no mesh, its factorisation and its lowest modes."""
